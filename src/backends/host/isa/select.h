// The entries of SelectLoops, which describes them, and the matrix products.
#pragma once

#include "backends/host/matmul/product.h"
#include "backends/host/select/loops.h"

namespace isthmus::host::isa {

int64_t count_true(const std::byte* mask, int64_t size);
int64_t compact(const Compaction& compaction);
const KeyLoops* find_keys(DType dtype);
template <class Word>
void sort_rows(Word* words, int64_t rows, int64_t length);
template <class Word>
int64_t partition(Word* words, int64_t count, Word pivot);
ProductLoops find_products(DType dtype);

inline constexpr SelectLoops kSelectLoops = {
    .count_true = count_true,
    .compact = compact,
    .find_keys = find_keys,
    .narrow_words = {sort_rows<int32_t>, partition<int32_t>},
    .wide_words = {sort_rows<int64_t>, partition<int64_t>},
};

}  // namespace isthmus::host::isa
