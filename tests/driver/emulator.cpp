#include "emulator.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <setjmp.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <utility>

namespace isthmus::emulator {
namespace {

namespace fs = std::filesystem;

// A misaligned access traps, as it does on a GPU.
constexpr const char* kOptions =
    " -std=c++17 -O1 -w -pipe -shared -fPIC -nostdlib -fno-exceptions -fno-stack-protector"
    " -fno-strict-aliasing -ffp-contract=off -fsanitize=alignment"
    " -fsanitize-undefined-trap-on-error";

class TemporaryFolder {
 public:
  TemporaryFolder() : path_(fs::temp_directory_path() / "isthmus-XXXXXX") {
    if (!mkdtemp(path_.data())) throw std::runtime_error("cannot make the folder " + path_ + ".");
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  std::string file(const char* name) const { return path_ + "/" + name; }

 private:
  std::string path_;
};

std::string read_file(const std::string& path) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return contents.str();
}

std::string shell_word(const std::string& word) {
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + "'";
}

// Fibers are made with ucontext but switched with _longjmp, which makes no system call. It comes
// straight from the C library, since neither a sanitizer's nor the fortified one can change stacks.
const auto jump = reinterpret_cast<void (*)(jmp_buf, int)>(
    dlsym(dlopen(LIBC_SO, RTLD_NOW | RTLD_NOLOAD), "_longjmp"));

struct Fiber {
  static constexpr size_t kStackBytes = 64 << 10;
  std::unique_ptr<char[]> stack{new char[kStackBytes]};
  jmp_buf resume_point;
  enum { AtBarrier, AtShuffle, Finished } state = AtBarrier;
};

struct Group {
  std::vector<std::unique_ptr<Fiber>> fibers;
  jmp_buf scheduler;
  const Call* call = nullptr;
  EmulatedThread thread{};
  // A thread reads the last round's words after others have passed the next round's.
  unsigned passed[2][EmulatedThread::kSubGroupSize] = {};
  unsigned round = 0;
  std::vector<const void*> copied_to;
};
Group& group = *new Group;

void yield() {
  if (!_setjmp(group.fibers[group.thread.index]->resume_point)) jump(group.scheduler, 1);
}

const unsigned* exchange(unsigned word) {
  unsigned* words = group.passed[group.round % 2];
  words[group.thread.index % EmulatedThread::kSubGroupSize] = word;
  group.fibers[group.thread.index]->state = Fiber::AtShuffle;
  yield();
  return words;
}

void note_copy(const void* to) { group.copied_to.push_back(to); }

void refuse_repeated_copies() {
  std::vector<const void*> places = std::exchange(group.copied_to, {});
  std::ranges::sort(places);
  if (std::ranges::adjacent_find(places) != places.end())
    throw std::runtime_error("two threads copied to one place in local memory.");
}

[[gnu::noinline]] void resume(unsigned index) {
  group.fibers[index]->state = Fiber::AtBarrier;
  group.thread.index = index;
  if (!_setjmp(group.scheduler)) jump(group.fibers[index]->resume_point, 1);
}

void fiber_main() {
  while (true) {
    yield();
    group.call->kernel(&group.thread, group.call->pointers.data(), group.call->arguments.data());
    group.fibers[group.thread.index]->state = Fiber::Finished;
  }
}

[[gnu::noinline]] void add_fiber() {
  group.thread.index = group.fibers.size();
  group.fibers.push_back(std::make_unique<Fiber>());
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {.ss_sp = group.fibers.back()->stack.get(), .ss_size = Fiber::kStackBytes};
  makecontext(&context, fiber_main, 0);
  if (!_setjmp(group.scheduler)) setcontext(&context);
}

// Up to the next barrier. False if all its threads have finished.
bool run_sub_group(unsigned first) {
  while (true) {
    int shuffling = 0;
    int unfinished = 0;
    for (unsigned index = first; index < first + EmulatedThread::kSubGroupSize; ++index) {
      if (group.fibers[index]->state != Fiber::Finished) resume(index);
      shuffling += group.fibers[index]->state == Fiber::AtShuffle;
      unfinished += group.fibers[index]->state != Fiber::Finished;
    }
    ++group.round;
    if (shuffling == 0) return unfinished > 0;
    if (shuffling == EmulatedThread::kSubGroupSize) continue;
    group.fibers.clear();  // they are in the middle of the kernel
    throw std::runtime_error("only a part of a sub-group made a shuffle.");
  }
}

void run_group(unsigned size) {
  for (unsigned index = 0; index < size; ++index) group.fibers[index]->state = Fiber::AtBarrier;
  for (bool unfinished = true; unfinished;) {
    unfinished = false;
    for (unsigned first = 0; first < size; first += EmulatedThread::kSubGroupSize)
      unfinished |= run_sub_group(first);
    refuse_repeated_copies();
  }
}

}  // namespace

std::string target() { return std::string(__VERSION__) + kOptions; }

std::string compile(const char* source) {
  const TemporaryFolder folder;
  std::ofstream(folder.file("kernel.cpp")) << source;
  // A sanitizer that was preloaded for Python would only slow the compiler.
  const std::string command = "LD_PRELOAD= " + shell_word(ISTHMUS_TEST_CXX) + kOptions + " " +
                              shell_word(folder.file("kernel.cpp")) + " -o " +
                              shell_word(folder.file("kernel.so")) + " 2> " +
                              shell_word(folder.file("log"));
  if (std::system(command.c_str()) != 0)  // NOLINT(bugprone-command-processor)
    throw std::runtime_error("the kernel did not compile:\n" + read_file(folder.file("log")));
  return read_file(folder.file("kernel.so"));
}

Kernel load(const void* binary, size_t bytes) {
  const TemporaryFolder folder;
  const std::string file = folder.file("kernel.so");
  std::ofstream(file, std::ios::binary)
      .write(static_cast<const char*>(binary), static_cast<std::streamsize>(bytes));
  void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = library ? dlsym(library, "isthmus_run_thread") : nullptr;
  if (!entry) throw std::runtime_error(dlerror());
  return reinterpret_cast<Kernel>(entry);
}

void run(const Call& call) {
  constexpr size_t kGuardBytes = 256;
  constexpr char kPoison = 0x5c;
  std::vector<char> local(call.local_bytes + 2 * kGuardBytes, kPoison);
  char* const first = local.data() + kGuardBytes;
  char* const last = first + call.local_bytes;
  while (group.fibers.size() < call.group_size) add_fiber();

  group.call = &call;
  for (unsigned index = 0; index < call.groups; ++index) {
    std::fill(first, last, kPoison);
    group.thread = {index, 0, first, yield, exchange, note_copy};
    run_group(call.group_size);
  }
  std::fill(first, last, kPoison);
  if (static_cast<size_t>(std::ranges::count(local, kPoison)) != local.size())
    throw std::runtime_error("a kernel wrote outside its local memory.");
}

}  // namespace isthmus::emulator
