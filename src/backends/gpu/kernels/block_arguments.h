// What the host passes to blocks.h. Host and device code both include it.
#pragma once

#include "backends/gpu/kernels/arguments.h"

namespace isthmus::kernels {

struct BlockHeader {
  AxisList blocks;
  Int32 columns, rows;
  Int64 dst_column_stride, src_column_stride;  // in bytes, as are the next two
  Int64 dst_row_stride, src_row_stride;
};

}  // namespace isthmus::kernels
