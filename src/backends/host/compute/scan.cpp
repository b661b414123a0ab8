#include <atomic>
#include <chrono>
#include <thread>

#include "backends/host/compute/matrix_reader.h"
#include "backends/host/compute/running.h"
#include "backends/host/execute.h"
#include "backends/host/instruction_set.h"
#include "backends/host/row_writer.h"
#include "backends/host/traffic.h"
#include "core/embedder.h"

namespace isthmus::host {
namespace {

constexpr int64_t kScanTileBytes = 32 << 10;
constexpr int64_t kScanRowBytes = 16 << 10;
constexpr int64_t kScanPieceBytes = 1024;
// Fewer columns are faster as interleaved lanes than as vectors.
constexpr int64_t kFewestColumns = 24;
constexpr int64_t kShortestSplitRow = 256;
constexpr int64_t kLargestItem = 16;

// The total of the tiles so far, which threads hand on in the order of the tiles.
struct Relay {
  alignas(kLineBytes) std::atomic<int64_t> next_tile{0};
  std::atomic<int> stalls{0};
  alignas(kLineBytes) std::atomic<int64_t> turn{0};
  std::byte total[kLargestItem];

  // The tile before has been started, so its thread is sure to come. Returns false if that thread
  // seems to have lost its CPU.
  bool wait_for(int64_t tile) const {
    constexpr int kSpins = 1 << 12;
    constexpr auto kPatience = std::chrono::microseconds(500);
    const auto is_turn = [&] { return turn.load(std::memory_order_acquire) == tile; };
    for (int i = 0; i < kSpins; ++i)
      if (is_turn()) return true;
    const auto start = std::chrono::steady_clock::now();
    while (!is_turn()) std::this_thread::yield();
    return std::chrono::steady_clock::now() - start < kPatience;
  }
};

// Totals run strictly in order, except that a long horizontal sum is split: each tile of it is a
// few segments, which start from zero and then have the total before them added. That is more
// accurate than one chain, never falls where the values are positive, and lets threads share a row.
class Plan {
 public:
  void make(const LoopTable& table, const ScanTask& task);
  void run();

 private:
  class Worker;

  const LoopTable* loops_ = nullptr;
  int64_t size_ = 0;  // of a value
  RunningLoop running_ = nullptr;
  MapKernel combine_{};
  bool splits_ = false;
  MatrixReader reader_;
  std::optional<int64_t> dst_pitch_;  // if dst needs no Stage
  bool streaming_ = false;
  Stage store_;
  Scratch scratch_;
  int64_t totals_ = 0;
  int64_t buffer_ = 0;
  int64_t stage_buffers_ = 0;
  int threads_ = 1;
  int64_t group_tiles_ = 0;  // of the same outputs
};

class Plan::Worker {
 public:
  Worker(const Plan& plan, int64_t thread, Relay* relay = nullptr)
      : plan_(plan),
        loops_(*plan.loops_),
        size_(plan.size_),
        scratch_(plan.scratch_.of_thread(thread)),
        totals_(relay ? relay->total : scratch_ + plan.totals_),
        reader_(plan.reader_, scratch_),
        relay_(relay) {}
  ~Worker() {
    if (plan_.streaming_) loops_.fence();
  }

  // `index` is the tile's, and matters only with a Relay.
  void run(const TileWalk& walk, int64_t index = 0) {
    const MatrixReader& reader = plan_.reader_;
    const Tile& tile = walk.tile();
    Matrix in = reader_.read(walk);
    // The rows of a vertical scan are read one at a time.
    if (reader.is_vertical() && in.ahead != 0)
      in.ahead = in.pitch * divide_up(kAheadBytes, in.columns * size_);
    std::byte* dst =
        reader.tiling().operands[reader.dst_index()].data + tile.offsets[reader.dst_index()];
    const bool continues = tile.offsets[reader.place_index()] > 0;
    const int64_t row_bytes = in.columns * size_;
    const bool is_buffered = plan_.streaming_ || !plan_.dst_pitch_;
    std::byte* out = is_buffered ? scratch_ + plan_.buffer_ : dst;
    const int64_t pitch = is_buffered ? row_bytes : *plan_.dst_pitch_;

    if (!reader.is_vertical() && plan_.splits_) {
      for (int64_t i = 0; i < in.rows; ++i)
        run_split(out + i * pitch, in.data + i * in.pitch, in, totals_ + i * size_, continues,
                  index);
    } else if (!reader.is_vertical()) {
      plan_.running_(out, in.data,
                     {in.rows, in.columns, {pitch, in.pitch}, {size_, size_}, in.ahead}, totals_,
                     continues);
    } else if (in.columns < kFewestColumns) {
      plan_.running_(out, in.data,
                     {in.columns, in.rows, {size_, size_}, {pitch, in.pitch}, in.ahead}, totals_,
                     continues);
    } else if (plan_.streaming_ && row_bytes >= kPieceBytes) {
      return stream_down(dst, in, continues);
    } else {
      run_down(out, pitch, in, continues);
    }

    if (!plan_.dst_pitch_)
      plan_.store_.run(tile.variant, dst, out, scratch_ + plan_.stage_buffers_);
    else if (plan_.streaming_ && *plan_.dst_pitch_ == row_bytes)
      loops_.stream(dst, out, in.rows * row_bytes);
    else if (plan_.streaming_)
      for (int64_t i = 0; i < in.rows; ++i)
        loops_.stream(dst + i * *plan_.dst_pitch_, out + i * pitch, row_bytes);
  }

 private:
  // Without `above`, the values are the first.
  void combine(std::byte* out, const std::byte* above, const std::byte* values, int64_t count,
               int64_t ahead) const {
    for (int64_t at = 0; ahead != 0 && at < count * size_; at += kLineBytes)
      prefetch_to_second_level(values + ahead + at);
    if (above)
      apply(*loops_.compute, plan_.combine_, count, out, above, values);
    else
      std::memcpy(out, values, count * size_);
  }

  void run_down(std::byte* out, int64_t pitch, const Matrix& in, bool continues) const {
    const std::byte* above = continues ? totals_ : nullptr;
    for (int64_t i = 0; i < in.rows; ++i, above = out, out += pitch)
      combine(out, above, in.data + i * in.pitch, in.columns, in.ahead);
    std::memcpy(totals_, out - pitch, in.columns * size_);
  }

  void stream_down(std::byte* dst, const Matrix& in, bool continues) const {
    for (int64_t i = 0; i < in.rows; ++i, dst += *plan_.dst_pitch_, continues = true) {
      prefetch_partial_lines(dst + *plan_.dst_pitch_, in.columns * size_);
      const int64_t piece = kScanPieceBytes / size_;
      int64_t count =
          piece - static_cast<int64_t>(reinterpret_cast<uintptr_t>(dst) % kLineBytes) / size_;
      for (int64_t first = 0; first < in.columns; first += count, count = piece) {
        count = std::min(count, in.columns - first);
        std::byte* totals = totals_ + first * size_;
        combine(totals, continues ? totals : nullptr, in.data + i * in.pitch + first * size_, count,
                in.ahead);
        loops_.stream(dst + first * size_, totals, count * size_);
      }
    }
  }

  void run_split(std::byte* out, const std::byte* values, const Matrix& in, std::byte* total,
                 bool continues, int64_t index) const {
    constexpr int64_t kSegments = Lanes::kInterleaved;
    // Segments a multiple of a page apart would contend for the same places in the cache.
    int64_t length = in.columns / kSegments;
    if (length * size_ % (8 * kLineBytes) == 0 && length > 0) length -= kLineBytes / size_;
    const int64_t bytes = length * size_;
    const int64_t rest = in.columns - kSegments * length;
    const int64_t first = length > 0 ? 0 : kSegments;
    const int64_t last = rest > 0 ? kSegments + 1 : kSegments;

    // The total before each segment, and after the last.
    std::byte sums[kSegments + 2][kLargestItem];
    std::byte* before = sums[0];
    std::byte* own = before + size_;
    Lanes lanes{kSegments, length, {bytes, bytes}, {size_, size_}, in.ahead};
    if (length > 0) plan_.running_(out, values, lanes, own, false);
    lanes.count = 1;
    lanes.length = rest;
    if (rest > 0)
      plan_.running_(out + kSegments * bytes, values + kSegments * bytes, lanes,
                     own + kSegments * size_, false);

    if (relay_ && !relay_->wait_for(index)) ++relay_->stalls;
    if (continues) std::memcpy(before + first * size_, total, size_);
    lanes.length = last - first;
    plan_.running_(own + first * size_, own + first * size_, lanes, total, continues);
    if (relay_) relay_->turn.store(index + 1, std::memory_order_release);

    MapKernel add = plan_.combine_;
    add.steps[0] = 0;
    alignas(kLineBytes) std::byte batch[MapKernel::kMaxBatch * kLargestItem];
    for (int64_t i = first + !continues; i < last; ++i) {
      loops_.fill(batch, before + i * size_, size_, add.batch, false);
      apply(*loops_.compute, add, i < kSegments ? length : rest, out + i * bytes, batch,
            out + i * bytes);
    }
  }

  const Plan& plan_;
  const LoopTable& loops_;
  const int64_t size_;
  std::byte* scratch_;
  std::byte* totals_;
  MatrixReader::Worker reader_;
  Relay* relay_;
};

void Plan::make(const LoopTable& table, const ScanTask& task) {
  const DType dtype = task.expression.nodes.back().dtype;
  const Running running = find_running(task.reduction, dtype);
  loops_ = &table;
  size_ = itemsize(dtype);
  running_ = running.loop;
  combine_ = find_kernel(*table.compute, running.operation, dtype);

  const int64_t length = task.shape.back();
  const int64_t outputs = task.shape.product() / length;
  splits_ = task.reduction == Reduction::Sum && length >= kShortestSplitRow &&
            (outputs < Lanes::kInterleaved || length * size_ > kScanTileBytes);
  // The tiles of a vertical scan have no say in its values, so they may suit the threads.
  const int sharers = threads_worth_using(2 * outputs * length * size_, kMaxThreads);
  const int64_t columns = std::clamp(outputs / sharers, 2 * kLineBytes, kScanRowBytes / size_);
  scratch_.clear();
  reader_.plan(table, task.shape, task.shape.size() - 1, task.expression, task.dst,
               {.tile_bytes = kScanTileBytes,
                .fewest_rows = splits_ ? 1 : Lanes::kInterleaved,
                .columns = columns,
                .has_large_dst = true},
               scratch_);

  const Tiling& tiling = reader_.tiling();
  const Operand& dst = tiling.operands[reader_.dst_index()];
  dst_pitch_ = dst.dtype == dtype ? reader_.pitch_of(dst) : std::nullopt;
  if (!dst_pitch_) store_.plan_store(table, tiling, dst, Packing{}, dtype);
  streaming_ = dst_pitch_ && is_worth_streaming(reader_.bytes_touched(), Writes::InOrder);
  threads_ = threads_for(tiling, reader_.bytes_touched(),
                         reader_.cost() + (task.reduction == Reduction::LogSumExp ? 32 : 4));
  group_tiles_ = tiling.tile_count(reader_.folded_axes());

  totals_ = scratch_.take(reader_.kept_axes().size_in(tiling.extents()) * size_);
  buffer_ = scratch_.take(tiling.extents().product() * size_);
  stage_buffers_ = scratch_.take(dst_pitch_ ? 0 : store_.buffer_bytes());
  scratch_.reserve(threads_);
}

void Plan::run() {
  const Tiling& tiling = reader_.tiling();
  const int64_t groups = tiling.tile_count(reader_.kept_axes());
  if (splits_ && !reader_.is_vertical() && threads_ > 1 && groups < 2 * threads_ &&
      reader_.kept_axes().size_in(tiling.extents()) == 1) {
    Relay relay;
    return parallel_for(threads_, threads_, [&](int64_t thread) {
      Worker worker(*this, thread, &relay);
      // On a crowded machine, threads would mostly wait for one another, so all but one leave.
      const auto stays = [&] { return thread == 0 || relay.stalls < 2 * threads_; };
      for (int64_t tile = 0; stays() && (tile = relay.next_tile++) < tiling.tile_count();)
        worker.run(TileWalk(tiling, tile, 1), tile);
    });
  }
  share_out(groups, static_cast<int>(std::min<int64_t>(threads_, groups)),
            [&](int64_t thread, int64_t first, int64_t count) {
              Worker worker(*this, thread);
              for (TileWalk walk(tiling, first * group_tiles_, count * group_tiles_); !walk.done();
                   walk.advance())
                worker.run(walk);
            });
}

}  // namespace

void execute(const ScanTask& task) {
  Plan& plan = kept<Plan>();
  plan.make(loops(), task);
  const BlockingScope scope(is_long(task.shape.product()));
  plan.run();
}

}  // namespace isthmus::host
