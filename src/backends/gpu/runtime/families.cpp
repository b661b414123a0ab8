#include "backends/gpu/runtime/families.h"

namespace isthmus::gpu {
namespace {

constexpr std::string_view kStridedSource =
#include "embedded/strided.inc"
    ;
constexpr std::string_view kTiledSource =
#include "embedded/tiled.inc"
    ;
constexpr std::string_view kTransposeSource =
#include "embedded/transpose.inc"
    ;
constexpr std::string_view kGenerateSource =
#include "embedded/generate.inc"
    ;
constexpr std::string_view kBlocksSource =
#include "embedded/blocks.inc"
    ;
constexpr std::string_view kGroupSource =
#include "embedded/group.inc"
    ;
constexpr std::string_view kKeysSource =
#include "embedded/sort_key.inc"
    ;
constexpr std::string_view kCompactSource =
#include "embedded/compact.inc"
    ;
constexpr std::string_view kGatherSource =
#include "embedded/gather.inc"
    ;
constexpr std::string_view kRadixSource =
#include "embedded/radix.inc"
    ;
constexpr std::string_view kShortRowsSource =
#include "embedded/sort_short_rows.inc"
    ;
constexpr std::string_view kLongRowsSource =
#include "embedded/sort_long_rows.inc"
    ;
constexpr std::string_view kSweepSource =
#include "embedded/sweep.inc"
    ;
constexpr std::string_view kRadixSelectSource =
#include "embedded/radix_select.inc"
    ;
constexpr std::string_view kBinsSource =
#include "embedded/bins.inc"
    ;
constexpr std::string_view kCountSource =
#include "embedded/count.inc"
    ;
constexpr std::string_view kScatterAddSource =
#include "embedded/scatter_add.inc"
    ;
constexpr std::string_view kSearchSource =
#include "embedded/search.inc"
    ;
constexpr std::string_view kMatmulSource =
#include "embedded/matmul.inc"
    ;

using Headers = decltype(Family::headers);
constexpr Headers kCompactHeaders = {kGroupSource, kCompactSource};
constexpr Headers kShortRowHeaders = {kGroupSource, kKeysSource, kRadixSource, kShortRowsSource};
constexpr Headers kLongRowHeaders = {kGroupSource, kKeysSource, kRadixSource, kLongRowsSource};
constexpr Headers kSelectHeaders = {kGroupSource, kSweepSource, kKeysSource, kRadixSelectSource};
constexpr Headers kCountHeaders = {kGroupSource, kSweepSource, kBinsSource, kCountSource};
constexpr Headers kScatterAddHeaders = {kSweepSource, kScatterAddSource};

}  // namespace

constexpr Family kStrided = {.function = "copy_strided",
                             .headers = {kStridedSource},
                             .arguments = "Arguments<StridedHeader, {}>",
                             .types = 2,
                             .numbers = 1,
                             .pointers = 2,
                             .moves_bits = true};
constexpr Family kTiled = {.function = "copy_tiled",
                           .headers = {kTiledSource},
                           .arguments = "Arguments<TiledHeader, {}>",
                           .types = 2,
                           .numbers = 4,
                           .pointers = 2,
                           .moves_bits = true};
constexpr Family kTranspose = {.function = "transpose",
                               .headers = {kTransposeSource},
                               .arguments = "Arguments<TransposeHeader, {}>",
                               .types = 1,
                               .numbers = 2,
                               .pointers = 2};
constexpr Family kFill = {.function = "fill",
                          .headers = {kGenerateSource},
                          .arguments = "Arguments<FillHeader, {}>",
                          .types = 1,
                          .numbers = 1,
                          .pointers = 1,
                          .moves_bits = true};
constexpr Family kRamp = {.function = "ramp",
                          .headers = {kGenerateSource},
                          .arguments = "Arguments<RampHeader, {}>",
                          .types = 2,
                          .pointers = 1};

constexpr Family kBlocks = {.function = "copy_blocks",
                            .headers = {kBlocksSource},
                            .arguments = "Arguments<BlockHeader, {}>",
                            .types = 2,
                            .numbers = 1,
                            .pointers = 2,
                            .moves_bits = true};

constexpr Family kCountSelected = {.function = "count_selected",
                                   .headers = kCompactHeaders,
                                   .arguments = "CompactionArguments",
                                   .pointers = 2};
constexpr Family kMoveSelected = {.function = "move_selected",
                                  .headers = kCompactHeaders,
                                  .arguments = "CompactionArguments",
                                  .types = 1,
                                  .pointers = 4,
                                  .moves_bits = true};
constexpr Family kCheckIndices = {.function = "check_indices",
                                  .headers = {kGatherSource},
                                  .arguments = "Arguments<LookupHeader, {}>",
                                  .pointers = 3};
constexpr Family kLookUp = {.function = "look_up",
                            .headers = {kGatherSource},
                            .arguments = "Arguments<LookupHeader, {}>",
                            .types = 1,
                            .numbers = 1,
                            .pointers = 4,
                            .moves_bits = true};
constexpr Family kSortByCounting = {.function = "sort_by_counting",
                                    .headers = kShortRowHeaders,
                                    .arguments = "ShortRowArguments",
                                    .types = 1,
                                    .numbers = 1,
                                    .pointers = 3};
constexpr Family kSortInTile = {.function = "sort_in_tile",
                                .headers = kShortRowHeaders,
                                .arguments = "ShortRowArguments",
                                .types = 1,
                                .numbers = 1,
                                .pointers = 3};
constexpr Family kCountDigits = {.function = "count_digits",
                                 .headers = kLongRowHeaders,
                                 .arguments = "RadixArguments",
                                 .types = 1,
                                 .numbers = 1,
                                 .pointers = 3};
constexpr Family kMoveByDigit = {.function = "move_by_digit",
                                 .headers = kLongRowHeaders,
                                 .arguments = "RadixArguments",
                                 .types = 2,
                                 .numbers = 2,
                                 .pointers = 6};
constexpr Family kCountCandidates = {.function = "count_candidates",
                                     .headers = kSelectHeaders,
                                     .arguments = "SelectArguments",
                                     .types = 1,
                                     .numbers = 1,
                                     .pointers = 3};
constexpr Family kPickDigit = {.function = "pick_digit",
                               .headers = kSelectHeaders,
                               .arguments = "SelectArguments",
                               .types = 1,
                               .pointers = 3};
constexpr Family kCountParts = {.function = "count_parts",
                                .headers = kLongRowHeaders,
                                .arguments = "RadixArguments",
                                .types = 1,
                                .numbers = 2,
                                .pointers = 4};
constexpr Family kMoveByPart = {.function = "move_by_part",
                                .headers = kLongRowHeaders,
                                .arguments = "RadixArguments",
                                .types = 2,
                                .numbers = 3,
                                .pointers = 7};
constexpr Family kCountValues = {.function = "count_values",
                                 .headers = kCountHeaders,
                                 .arguments = "CountArguments",
                                 .types = 1,
                                 .numbers = 1,
                                 .pointers = 3};
constexpr Family kCountBins = {.function = "count_bins",
                               .headers = kCountHeaders,
                               .arguments = "CountArguments",
                               .types = 1,
                               .numbers = 1,
                               .pointers = 3};
constexpr Family kClaimRows = {.function = "claim_rows",
                               .headers = kScatterAddHeaders,
                               .arguments = "ScatterAddArguments",
                               .pointers = 2};
constexpr Family kFindScales = {.function = "find_scales",
                                .headers = kScatterAddHeaders,
                                .arguments = "ScatterAddArguments",
                                .types = 1,
                                .numbers = 1,
                                .pointers = 4};
constexpr Family kAddTerms = {.function = "add_terms",
                              .headers = kScatterAddHeaders,
                              .arguments = "ScatterAddArguments",
                              .types = 1,
                              .numbers = 1,
                              .pointers = 7};
constexpr Family kAddSums = {.function = "add_sums",
                             .headers = kScatterAddHeaders,
                             .arguments = "ScatterAddArguments",
                             .types = 1,
                             .pointers = 5};
constexpr Family kSearch = {.function = "search",
                            .headers = {kKeysSource, kSearchSource},
                            .arguments = "SearchArguments",
                            .types = 1,
                            .numbers = 1,
                            .pointers = 3};
constexpr Family kMultiplyTiled = {.function = "multiply_tiled",
                                   .headers = {kMatmulSource},
                                   .arguments = "Arguments<ProductHeader, {}>",
                                   .types = 2,
                                   .pointers = 3};

}  // namespace isthmus::gpu
