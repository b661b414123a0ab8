// The kernel caches, on disk and in memory, and loading drivers.
#include <cstdlib>
#include <fstream>

#include "backends/gpu/disk_cache.h"
#include "backends/gpu/gpu_device.h"
#include "backends/gpu/launch.h"
#include "backends/gpu/plugin.h"
#include "gpu/support.h"

namespace isthmus::gpu_tests {
namespace {

namespace fs = std::filesystem;
using gpu::DiskCache;

class Caches : public CleanDevices {
 protected:
  void SetUp() override {
    CleanDevices::SetUp();
    std::string pattern = fs::temp_directory_path() / "isthmus-cache-XXXXXX";
    root_ = mkdtemp(pattern.data());
    folder_ = root_ / "kernels";
    setenv("ISTHMUS_CACHE_DIR", root_.c_str(), 1);
  }
  void TearDown() override {
    setenv("ISTHMUS_CACHE_DIR", previous_.c_str(), 1);
    fs::remove_all(root_);
    CleanDevices::TearDown();
  }

  std::vector<fs::path> files() const { return {fs::directory_iterator(folder_), {}}; }

  // The compilations that a new process would need for one kernel.
  static int64_t compilations_for_a_kernel() {
    const int64_t before = driver_count("compile");
    gpu::KernelCache cache(dynamic_cast<gpu::GpuDevice&>(test_device()).context(), "target");
    const gpu::KernelKey key{&gpu::kRamp, {DType::Int8, DType::Int64}};
    EXPECT_EQ(cache.get(key), cache.get(key));
    return driver_count("compile") - before;
  }

  fs::path root_;
  fs::path folder_;

 private:
  const std::string previous_ = platform::environment("ISTHMUS_CACHE_DIR").value_or("");
};

TEST_F(Caches, KeepValuesByTheirWholeKey) {
  const std::string value("a\0\nb", 4);
  DiskCache(folder_).write("key", value);
  EXPECT_EQ(DiskCache(folder_).read("key"), value);
  EXPECT_EQ(DiskCache(folder_).read("ke"), std::nullopt);
  EXPECT_EQ(files().size(), 1);
  EXPECT_EQ(fs::status(folder_).permissions(), fs::perms::owner_all);
}

TEST_F(Caches, MissOnAnyDamage) {
  const DiskCache cache(folder_);
  cache.write("key", "value");
  const auto size = static_cast<int64_t>(fs::file_size(files()[0]));
  for (int64_t at = 0; at < size; ++at) {
    cache.write("key", "value");
    std::fstream(files()[0], std::ios::in | std::ios::out).seekp(at).put('\xff');
    EXPECT_EQ(cache.read("key"), std::nullopt) << at;
    cache.write("key", "value");
    fs::resize_file(files()[0], at);
    EXPECT_EQ(cache.read("key"), std::nullopt) << at;
  }
}

TEST_F(Caches, EvictWhatWasUsedLongestAgo) {
  const DiskCache cache(folder_, 2500);
  const std::string value(1000, 'x');
  cache.write("old", value);
  cache.write("used", value);
  for (const fs::path& file : files())
    fs::last_write_time(file, fs::last_write_time(file) - std::chrono::hours(1));
  EXPECT_TRUE(cache.read("used"));
  cache.write("new", value);
  EXPECT_FALSE(cache.read("old"));
  EXPECT_TRUE(cache.read("used") && cache.read("new"));
}

TEST_F(Caches, DistrustAFolderThatOthersCanWrite) {
  DiskCache(folder_).write("key", "value");
  fs::permissions(folder_, fs::perms::all);
  EXPECT_EQ(DiskCache(folder_).read("key"), std::nullopt);
}

TEST_F(Caches, SaveTheSecondCompilation) {
  EXPECT_EQ(compilations_for_a_kernel(), 1);
  EXPECT_EQ(compilations_for_a_kernel(), 0);
}

TEST_F(Caches, ReplaceABinaryThatTheDriverRefuses) {
  const std::string source =
      gpu::kernel_source({&gpu::kRamp, {DType::Int8, DType::Int64}},
                         dynamic_cast<gpu::GpuDevice&>(test_device()).context().driver().dialect);
  DiskCache(folder_).write("target\n" + source, "no program");
  EXPECT_EQ(compilations_for_a_kernel(), 1);
  EXPECT_EQ(files().size(), 1);
  EXPECT_EQ(compilations_for_a_kernel(), 0);
}

TEST_F(Caches, OnlyCostTimeWhereTheFolderCannotBeMade) {
  std::ofstream(folder_) << "a file";
  EXPECT_EQ(compilations_for_a_kernel(), 1);
  EXPECT_EQ(compilations_for_a_kernel(), 1);
}

TEST_F(Caches, AFailedCompilationWritesNothingAndIsTriedAgain) {
  Queue& queue = *test_device(1).default_queue();
  const BufferPtr dst = make_buffer(test_device(1), repeated(8, 1));
  Bytes zeros = repeated(4, 0);
  const auto upload = [&] {
    submit_copy(queue, {1}, dense_view(DType::Complex64, {1}).in(*dst),
                dense_view(DType::UInt32, {1}).in(*foreign(zeros)));
  };
  fail_call("compile", 1);
  EXPECT_TRUE(raises(RuntimeError, "test:accelerator:1: a test made this compile fail", upload));
  EXPECT_EQ(contents_of(*dst), repeated(8, 1));
  upload();
  EXPECT_EQ(contents_of(*dst), repeated(8, 0));
}

TEST(Plugins, LoadOnceAndRefuseWhatIsNoDriver) {
  test_device();
  const size_t count = backends().size();
  gpu::load_plugin(test_driver_path());
  EXPECT_EQ(backends().size(), count);
  EXPECT_TRUE(raises(RuntimeError, "cannot load", [] { gpu::load_plugin("/no/such/driver.so"); }));
  EXPECT_TRUE(raises(RuntimeError, "does not export", [] { gpu::load_plugin("libm.so.6"); }));
}

}  // namespace
}  // namespace isthmus::gpu_tests
