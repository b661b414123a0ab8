#include "backends/gpu/runtime/pool.h"

#include "gpu/support.h"

namespace isthmus::gpu_tests {
namespace {

constexpr UsmKind kKinds[] = {UsmKind::Device, UsmKind::Shared, UsmKind::Host};
constexpr size_t kMegabyte = 1 << 20;

class Pools : public OnEachGpu {};
ISTHMUS_ON_EACH_GPU(Pools);

TEST(SizeClasses, WasteLittle) {
  for (size_t bytes = 1; bytes < size_t{1} << 40; bytes += bytes / 3 + 1) {
    const size_t size = gpu::Pool::size_class(bytes);
    EXPECT_GE(size, bytes);
    EXPECT_LE(size - bytes, std::clamp<size_t>(bytes / 8, 512, 2 * kMegabyte));
  }
}

TEST_P(Pools, CountWhatIsInUseAndCached) {
  for (const UsmKind kind : kKinds) {
    BufferPtr buffer = Buffer::allocate(queue(), 65 * kMegabyte, kind);
    const std::byte* address = buffer->data();
    EXPECT_EQ(device().memory_stats().in_use, 66 * kMegabyte);
    EXPECT_GE(device().memory_stats().peak, 66 * kMegabyte);
    buffer.reset();
    EXPECT_EQ(device().memory_stats().in_use, 0);
    EXPECT_EQ(device().memory_stats().cached, 66 * kMegabyte);
    // CUDA's own pool has large device memory, and cuts it as it likes.
    if (kind != UsmKind::Device || device().info().backend != "cuda") {
      EXPECT_NE(Buffer::allocate(queue(), 20 * kMegabyte, kind)->data(), address);
      EXPECT_EQ(Buffer::allocate(queue(), 63 * kMegabyte, kind)->data(), address);
    }
    device().empty_cache();
    EXPECT_EQ(device().memory_stats().cached, 0);
  }
}

TEST_P(Pools, HonourAnyAlignment) {
  for (const UsmKind kind : kKinds) {
    for (const size_t alignment : {1, 256, 4096, 1 << 22}) {
      const BufferPtr buffer = Buffer::allocate(queue(), 1000, kind, alignment);
      EXPECT_EQ(reinterpret_cast<std::uintptr_t>(buffer->data()) % alignment, 0);
      fill_bytes(queue(), *buffer, 9);
      EXPECT_EQ(contents_of(*buffer), repeated(1000, 9));
    }
  }
  EXPECT_EQ(device().memory_stats().in_use, 0);
}

TEST_P(Pools, KnowTheirPointers) {
  Backend& backend = *find_backend(GetParam());
  for (const UsmKind kind : kKinds) {
    const BufferPtr buffer = Buffer::allocate(queue(), 1000, kind);
    const auto found = backend.find_pointer(buffer->data() + 999);
    ASSERT_TRUE(found);
    EXPECT_EQ(found->device, &device());
    EXPECT_EQ(found->kind, kind);
    EXPECT_LE(found->base, buffer->data());
    EXPECT_GE(found->base + found->bytes, buffer->data() + 1000);
  }
  EXPECT_FALSE(backend.find_pointer(&backend));
}

TEST_P(Pools, RefuseAbsurdSizesAndCarryOn) {
  for (const UsmKind kind : kKinds) {
    for (const size_t bytes : {size_t{1} << 50, SIZE_MAX})
      EXPECT_TRUE(
          raises(MemoryError, "cannot allocate", [&] { Buffer::allocate(queue(), bytes, kind); }));
    EXPECT_NE(Buffer::allocate(queue(), 8, kind)->data(), nullptr);
  }
}

class TestPools : public CleanDevices {
 protected:
  BufferPtr in_use(size_t bytes, UsmKind kind) {
    BufferPtr buffer = Buffer::allocate(queue_, bytes, kind);
    queue_.submit(FillTask{{8}, dense_view(DType::Bool, {8}).in(*buffer), Scalar(true)});
    return buffer;
  }

  Device& device_ = test_device();
  Queue& queue_ = *device_.default_queue();
  const size_t memory_ = device_.info().memory_bytes;
};

TEST_F(TestPools, GiveWayWhenTheDeviceIsFull) {
  for (const size_t limit : {memory_, memory_ / 4}) {
    ISTHMUS_CONTROL(set_memory_limit)(limit);
    for (int round = 0; round < 10; ++round) {
      in_use(limit / 10 * 6, UsmKind::Device);
      in_use(limit / 10 * 7, round % 2 ? UsmKind::Device : UsmKind::Shared);
    }
    EXPECT_EQ(device_.memory_stats().in_use, 0);
  }
}

TEST_F(TestPools, CutTheirCachesBackAtTheNextWait) {
  {
    std::vector<BufferPtr> buffers(9);
    for (BufferPtr& buffer : buffers) buffer = in_use(memory_ / 10, UsmKind::Device);
  }
  EXPECT_EQ(driver_count("pending"), 9);
  device_.synchronize();
  EXPECT_LE(device_.memory_stats().cached, memory_ / 2);
  EXPECT_GT(device_.memory_stats().cached, memory_ / 4);
}

TEST_F(TestPools, HoldBackAHostThatRunsAhead) {
  for (int round = 0; round < 40; ++round) in_use(memory_ / 64, UsmKind::Shared);
  EXPECT_LE(device_.memory_stats().cached, memory_ / 8);
}

TEST_F(TestPools, RetryAFailedAllocationOnce) {
  fail_call("allocate", 1);
  EXPECT_NE(in_use(100, UsmKind::Device)->data(), nullptr);
}

}  // namespace
}  // namespace isthmus::gpu_tests
