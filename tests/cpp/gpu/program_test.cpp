// Expressions that no single function of the library makes.
#include "gpu/support.h"

namespace isthmus::gpu_tests {
namespace {

using enum DType;

class Programs : public OnEachGpu {
 protected:
  template <class T>
  BufferPtr upload(const std::vector<T>& values) {
    const auto bytes = std::as_bytes(std::span(values));
    return make_buffer(device(), {bytes.begin(), bytes.end()});
  }

  template <class T>
  static std::vector<T> download(Buffer& buffer) {
    const Bytes bytes = contents_of(buffer);
    std::vector<T> values(bytes.size() / sizeof(T));
    std::memcpy(values.data(), bytes.data(), bytes.size());
    return values;
  }
};
ISTHMUS_ON_EACH_GPU(Programs);

Node apply(Operation operation, NodeId first, NodeId second) {
  return {Node::Apply, Int64, operation, 0, {first, second}};
}

// x = x * (c + 1) in place, by c additions; and y = int16(x + index), transposed. The index's
// strides are too large for 32 bits.
TEST_P(Programs, WriteSeveralOutputsOfALongProgram) {
  constexpr int64_t kRows = 70;
  constexpr int64_t kColumns = 101;
  constexpr int64_t kFar = (int64_t{1} << 40) + 3;
  for (const int additions : {1, 200}) {
    std::vector<Node> nodes = {{Node::Load, Int64}};
    for (int i = 0; i < additions; ++i) nodes.push_back(apply(Operation::Add, i, 0));
    const auto product = static_cast<NodeId>(additions);
    nodes.push_back({Node::Index, Int64, {}, 0, {1}});
    nodes.push_back(apply(Operation::Add, product, product + 1));
    nodes.push_back({Node::Cast, Int16, {}, 0, {static_cast<NodeId>(product + 2)}});

    std::vector<int64_t> x(kRows * kColumns);
    std::iota(x.begin(), x.end(), -50);
    std::vector<int16_t> y(x.size());
    const BufferPtr x_buffer = upload(x);
    const BufferPtr y_buffer = upload(y);
    const Operand in_place{x_buffer->data(), Int64, {kColumns, 1}, x_buffer.get()};
    Operand inputs[] = {in_place, {nullptr, Int64, {kFar, -1}, nullptr, 7}};
    Operand outputs[] = {in_place, {y_buffer->data(), Int16, {1, kRows}, y_buffer.get()}};
    const NodeId results[] = {product, static_cast<NodeId>(product + 3)};
    queue().submit(MapTask{{kRows, kColumns}, {nodes, inputs, {}}, outputs, results});

    for (int64_t i = 0; i < std::ssize(x); ++i) {
      const int64_t row = i / kColumns;
      const int64_t column = i % kColumns;
      x[i] *= additions + 1;
      y[column * kRows + row] = static_cast<int16_t>(x[i] + 7 + row * kFar - column);
    }
    EXPECT_EQ(download<int64_t>(*x_buffer), x) << additions;
    EXPECT_EQ(download<int16_t>(*y_buffer), y) << additions;
  }
}

// The running sum of x * c + index, in a line long enough to be cut into parts.
TEST_P(Programs, AreScannedInParts) {
  constexpr int64_t kLength = 50'001;
  constexpr int64_t kFar = int64_t{1} << 20;
  const Node nodes[] = {{Node::Load, Int64},
                        {Node::Constant, Int64},
                        apply(Operation::Multiply, 0, 1),
                        {Node::Index, Int64, {}, 0, {1}},
                        apply(Operation::Add, 2, 3)};
  const Scalar constants[] = {Scalar(int64_t{-3})};
  std::vector<int64_t> x(kLength);
  std::iota(x.begin(), x.end(), 1);
  const BufferPtr source = upload(x);
  const BufferPtr result = upload(x);
  Operand inputs[] = {{source->data(), Int64, {0, 1}, source.get()},
                      {nullptr, Int64, {0, kFar}, nullptr, 5}};
  queue().submit(ScanTask{Reduction::Sum,
                          {1, kLength},
                          {nodes, inputs, constants},
                          {result->data(), Int64, {kLength, 1}, result.get()}});

  for (int64_t i = 0, total = 0; i < kLength; ++i) x[i] = total += x[i] * -3 + 5 + i * kFar;
  EXPECT_EQ(download<int64_t>(*result), x);
}

}  // namespace
}  // namespace isthmus::gpu_tests
