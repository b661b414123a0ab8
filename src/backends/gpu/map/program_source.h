// The kernels that evaluate an Expression: their names, and the source that is written for them.
#pragma once

#include "backends/gpu/kernels/program_arguments.h"
#include "backends/gpu/runtime/kernel_source.h"
#include "core/task/task.h"

namespace isthmus::gpu {

// Their template numbers are the elements of a vector, the items of a thread, and a variant:
// kernels::RowAlignment for microtiles, whether the output is aligned for windows,
// kernels::Orientation for a reduction or a scan, and kernels::LineStorage for lines.
extern const Family kMapItems, kMapList, kMapMicrotiles, kMapWindows, kReduce, kScan, kLongScan,
    kLines;

// Such a family's Program has one reducer, and a workspace.
inline bool has_reducer(const Family& family) {
  return &family == &kReduce || &family == &kScan || &family == &kLongScan;
}

// KernelKey::program of such a kernel is these bytes, followed by the Expression's nodes.
struct ProgramForm {
  struct OperandForm {
    DType dtype;
    kernels::Pattern pattern;
    NodeId result;  // for an output that has one
    // For Pattern::InWindow: the Window's first input, and how far this one lies from that.
    uint8_t window;
    uint8_t row;
    int16_t column;
  };

  uint8_t inputs, outputs, constants;
  uint8_t axes;  // that the arguments have room for
  Reduction reduction;
  bool is_reordered;  // the reduced axes are not walked in C order
  std::array<OperandForm, Expression::kMaxOperands> operands;

  int operand_count() const { return inputs + outputs; }
  // The length of ProgramArguments::words, which C++ does not allow to be 0.
  int words() const { return std::max(used_words(), 1); }
  int used_words() const {
    int count = 2 * constants;
    for (int i = 0; i < inputs; ++i) count += operands[i].pattern == kernels::Pattern::Offset;
    return count;
  }
};
static_assert(std::has_unique_object_representations_v<ProgramForm> &&
              std::has_unique_object_representations_v<Node>);

// The source of a LinesTask's kernel, whose Program has a part for each pass. Defined in
// reduce/lines_source.cpp.
std::string write_lines(const KernelKey& key);

}  // namespace isthmus::gpu
