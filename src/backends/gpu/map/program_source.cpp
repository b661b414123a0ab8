#include "backends/gpu/map/program_source.h"

#include "backends/gpu/map/program_text.h"
#include "backends/gpu/user/function_source.h"
#include "core/types/format.h"

namespace isthmus::gpu {
namespace {

constexpr std::string_view kGroup =
#include "embedded/group.inc"
    ;
constexpr std::string_view kLineParts =
#include "embedded/lines.inc"
    ;
constexpr std::string_view kReducers =
#include "embedded/reducers.inc"
    ;
constexpr std::string_view kQuickDivision =
#include "embedded/quick_division.inc"
    ;
constexpr std::string_view kMapSource =
#include "embedded/map.inc"
    ;
constexpr std::string_view kWindowsSource =
#include "embedded/windows.inc"
    ;
constexpr std::string_view kReduceSource =
#include "embedded/reduce.inc"
    ;
constexpr std::string_view kPassesSource =
#include "embedded/passes.inc"
    ;
constexpr std::string_view kScanSource =
#include "embedded/scan.inc"
    ;
constexpr std::string_view kLongScanSource =
#include "embedded/long_scan.inc"
    ;

constexpr std::string_view kProgram = R"(
namespace isthmus::kernels {
struct Program {
  using Value = {};
  using Output = {};
  static constexpr int kFirstOutput = {};
{}
  template <class Args, class AnyPoints>
  ISTHMUS_INLINE void fetch(const Args& arguments, const AnyPoints& points) {
{}  }
  template <bool kQuick = false, class Args>
  ISTHMUS_INLINE Value compute(const Args& arguments, int item, int element) {
{}  }
  template <class Args, class AnyPoints>
  ISTHMUS_INLINE void write(const Args& arguments, const AnyPoints& points) {
{}  }
};
}
)";

std::string write_program(const KernelKey& key) {
  const ProgramText program(key);
  const ProgramForm& form = program.form();
  const auto nodes = program.nodes();
  const bool is_map = !has_reducer(*key.family);

  std::string members = program.operands();
  members += text("  static constexpr bool kTakesAnyValue = {};\n", !key.function);
  const std::vector<bool> is_quick =
      is_map ? program.quick_divisions() : std::vector<bool>(nodes.size());
  if (is_map)
    members += division_members(is_quick);
  else
    members += text("  ISTHMUS_GLOBAL char* workspace;\n  using Reducer = {};\n",
                    program.reducer(form.reduction, nodes.back().dtype));
  std::string computation;
  for (size_t id = 0; id < nodes.size(); ++id)
    computation += text("    const {} n{} = {};\n", type_name(nodes[id].dtype), id,
                        program.value_of(id, is_quick[id]));
  if (is_map) computation += program.results();
  if (key.function) computation += call_function(*key.function, nodes);
  computation += text("    return n{};\n", nodes.size() - 1);
  std::string writes;
  for (int i = 0; i < form.outputs; ++i) writes += text("    y{}.write(arguments, points);\n", i);

  std::string definition = key.function ? define_function(*key.function, nodes) : "";
  definition += text(kProgram, type_name(nodes.back().dtype),
                     type_name(form.operands[form.inputs].dtype), form.inputs, members,
                     program.fetches(std::vector<bool>(form.inputs, true)), computation, writes);
  return program.source(definition, text("  {}(program, arguments, scratch);", key), !is_map);
}

}  // namespace

constexpr Family kMapItems = {.function = "map_items",
                              .headers = {kQuickDivision, kMapSource},
                              .arguments = "MapHeader",
                              .numbers = 2,
                              .write = write_program};
constexpr Family kMapList = {.function = "map_list",
                             .headers = {kQuickDivision, kMapSource},
                             .arguments = "ListHeader",
                             .numbers = 2,
                             .write = write_program};
constexpr Family kMapMicrotiles = {.function = "map_microtiles",
                                   .headers = {kQuickDivision, kMapSource},
                                   .arguments = "MapHeader",
                                   .numbers = 3,
                                   .write = write_program};
constexpr Family kMapWindows = {.function = "map_windows",
                                .headers = {kQuickDivision, kMapSource, kWindowsSource},
                                .arguments = "WindowHeader",
                                .numbers = 3,
                                .write = write_program};
constexpr Family kReduce = {.function = "reduce",
                            .headers = {kGroup, kLineParts, kReducers, kReduceSource},
                            .arguments = "ReduceHeader",
                            .numbers = 3,
                            .write = write_program};
constexpr Family kScan = {.function = "scan",
                          .headers = {kGroup, kLineParts, kReducers, kScanSource},
                          .arguments = "ScanHeader",
                          .numbers = 3,
                          .write = write_program};
constexpr Family kLongScan = {
    .function = "long_scan",
    .headers = {kGroup, kLineParts, kReducers, kScanSource, kLongScanSource},
    .arguments = "LongScanHeader",
    .numbers = 2,
    .write = write_program};
constexpr Family kLines = {
    .function = "lines",
    .headers = {kGroup, kLineParts, kReducers, kReduceSource, kQuickDivision, kPassesSource},
    .arguments = "LinesHeader",
    .numbers = 3,
    .write = write_lines};

}  // namespace isthmus::gpu
