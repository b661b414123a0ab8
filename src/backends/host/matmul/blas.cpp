#include "backends/host/matmul/blas.h"

namespace isthmus::host {

void BlasLoop::operator()(const Product& product) const {
  const auto& [count, rows, columns, depth, dst, left, right] = product;
  char* operands[] = {reinterpret_cast<char*>(left.data), reinterpret_cast<char*>(right.data),
                      reinterpret_cast<char*>(dst.data)};
  const int64_t lengths[] = {count, rows, depth, columns};
  const int64_t steps[] = {left.next, right.next,   dst.next, left.row,  left.column,
                           right.row, right.column, dst.row,  dst.column};
  function(operands, lengths, steps, data);
}

bool suits_blas(const Operand& operand, int64_t rows, int64_t columns) {
  if (reinterpret_cast<uintptr_t>(operand.data) % itemsize(real_part(operand.dtype)) != 0)
    return false;
  const int64_t row = operand.strides[operand.strides.size() - 2];
  const int64_t column = operand.strides.back();
  // A vector may have any positive stride.
  if (rows == 1) return column > 0;
  if (columns == 1) return row > 0;
  return (column == 1 && row >= columns) || (row == 1 && column >= rows);
}

}  // namespace isthmus::host
