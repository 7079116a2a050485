#include "belay/safe/transfer/host_transfer.h"

#include <algorithm>
#include <atomic>
#include <limits>
#include <mutex>

#include "belay/safe/transfer/direct_copy.h"
#include "belay/safe/transfer/host_copy.h"
#include "belay/safe/transfer/staging.h"
#include "belay/sys/cudart.h"

namespace belay::detail {
namespace {

// The driver puts an upload this small into its command stream, without waiting for anything.
constexpr Index kInlineUploadBytes = Index{64} << 10;

// Smaller tiles cost more in calls than they gain in overlap.
constexpr Index kSmallestTile = Index{256} << 10;

Index ceil_div(Index count, Index step) { return (count + step - 1) / step; }

// Carries the region's stamp, so the gate checks it, but covers no memory.
Region stamp_only(const Region& region) { return {.stamp = region.stamp}; }

// Declares and enqueues a copy between the device and `near`, which is the host's side or a chunk.
Result<> enqueue(const Operation& op, const HostTransfer& whole, const Region& near,
                 const Region& device, const Region& host_claim, Operation::Then then) {
  const bool up = whole.upload;
  return op.enqueue_uncaptured(
      {{up ? "from" : "to", host_claim, !up},
       {up ? "to" : "from", whole.device, up},
       {"staging", near.stamp.slot == whole.host.stamp.slot ? Region{} : near, !up}},
      [&](Launch& launch) {
        return up ? enqueue_copy(launch, near, device) : enqueue_copy(launch, device, near);
      },
      then);
}

// Cuts a transfer into tiles that are whole lines of the host's side, or parts of one line. The CPU
// then only ever reads and writes the host in sequence; the device deals with its own strides and
// with any change of order.
class Pipeline {
 public:
  Pipeline(const Operation& op, const HostTransfer& transfer, Staging& staging)
      : op_(op),
        whole_(transfer),
        staging_(staging),
        host_(transfer.host),
        device_(transfer.device) {
    if (same_run(host_, device_)) {
      host_ = host_.line(0, 0, host_.size(), 1);
      device_ = device_.line(0, 0, device_.size(), 1);
    } else if (!host_.row_major()) {
      host_ = host_.transposed();
      device_ = device_.transposed();
    }
    const Index wanted = std::max(host_.bytes() / (4 * staging.threads()), kSmallestTile);
    const Index elements =
        std::max<Index>(std::min(wanted, staging.chunk_bytes()) / host_.element_size, 1);
    tile_cols_ = std::min(host_.cols, elements);
    tile_rows_ = elements / tile_cols_;
    across_ = ceil_div(host_.cols, tile_cols_);
    tiles_ = across_ * ceil_div(host_.rows, tile_rows_);
    threads_ = std::clamp<Index>(tiles_ / 2, 1, staging.threads());
  }

  Result<> run() {
    staging_.workers().share(threads_ - 1, [this] {
      if (const Result<> done = work(); !done) {
        next_ = tiles_;
        std::call_once(failed_, [&] { outcome_ = done; });
      }
    });
    if (!whole_.blocking) return outcome_;
    const Result<> settled = staging_.settle(op_, owner());
    return outcome_ ? settled : outcome_;
  }

 private:
  const void* owner() const {
    return whole_.blocking ? static_cast<const void*>(this) : whole_.host.stamp.slot;
  }

  Result<> work() {
    for (Index tile = next_++; tile < tiles_; tile = next_++) BELAY_TRY(send(tile));
    return whole_.blocking ? staging_.help(op_, owner()) : Result<>();
  }

  Result<> send(Index tile) {
    const Index row = tile / across_ * tile_rows_;
    const Index col = tile % across_ * tile_cols_;
    const Block part{row, col, std::min(tile_rows_, host_.rows - row),
                     std::min(tile_cols_, host_.cols - col)};
    const Region host = host_.block(part);

    // A copy that will wait anyway keeps to a few chunks, which stay in the cache.
    const int window = whole_.blocking ? 2 * threads_ + 1 : std::numeric_limits<int>::max();
    const Staging::Cargo cargo{owner(), op_.stream().stream.native_handle(),
                               whole_.upload ? Region{} : host};
    BELAY_TRY(Staging::Chunk * chunk, staging_.take(op_, cargo, window));
    const Region packed = packed_like(host, host.order, chunk->memory);
    if (whole_.upload) copy_on_host(host, packed);

    using Then = Operation::Then;
    Result<> sent = enqueue(op_, whole_, packed, device_.block(part),
                            whole_.upload ? stamp_only(host) : whole_.host,
                            whole_.blocking && tiles_ == 1 ? Then::kReturn : Then::kMark);
    staging_.put(*chunk, sent.ok());
    return sent;
  }

  const Operation& op_;
  const HostTransfer& whole_;
  Staging& staging_;
  Region host_;
  Region device_;
  Index tile_rows_, tile_cols_, across_, tiles_;
  int threads_;
  std::atomic<Index> next_ = 0;
  std::once_flag failed_;
  Result<> outcome_;
};

// Whether one vendor call does the job best, and without waiting.
Result<bool> goes_direct(const Operation& op, const HostTransfer& transfer) {
  if (transfer.host.empty()) return true;
  const bool one_run = same_run(transfer.host, transfer.device);
  if (one_run && transfer.upload && transfer.host.bytes() <= kInlineUploadBytes) return true;
  sys::cudaPointerAttributes attributes{};
  BELAY_TRY(sys::cudaPointerGetAttributes(&attributes, transfer.host.data));
  if (attributes.type == sys::cudaMemoryTypeDevice) {
    return op.refuse(transfer.upload ? "from" : "to", " is a host range over device memory");
  }
  return one_run && attributes.type == sys::cudaMemoryTypeHost;
}

// For elements larger than a chunk: each is a transfer of bytes.
Result<> run_by_element(const Operation& op, const HostTransfer& transfer) {
  const auto bytes_of = [](const Region& region, Index i) {
    return Region{.stamp = region.stamp,
                  .data = region.at(i % region.rows, i / region.rows),
                  .rows = region.element_size};
  };
  for (Index i = 0; i < transfer.host.size(); ++i) {
    BELAY_TRY(run(op, {bytes_of(transfer.host, i), bytes_of(transfer.device, i), transfer.upload,
                       transfer.blocking}));
  }
  return {};
}

}  // namespace

Result<> run(const Operation& op, const HostTransfer& transfer) {
  const char* const host_name = transfer.upload ? "from" : "to";
  std::shared_ptr<Staging> staging;
  bool direct = false;
  BELAY_TRY(
      op.enqueue_uncaptured({reads(host_name, stamp_only(transfer.host)),
                             reads(transfer.upload ? "to" : "from", stamp_only(transfer.device))},
                            [&](Launch& launch) -> Result<> {
                              BELAY_TRY(staging, Staging::of(launch));
                              BELAY_TRY(direct, goes_direct(op, transfer));
                              return {};
                            }));
  BELAY_TRY(staging->flush(op, transfer.host));

  if (direct) {
    using Then = Operation::Then;
    return enqueue(op, transfer, transfer.host, transfer.device, transfer.host,
                   transfer.blocking && !transfer.host.empty() ? Then::kWait : Then::kReturn);
  }
  if (transfer.host.element_size > staging->chunk_bytes()) return run_by_element(op, transfer);
  if (transfer.upload) BELAY_TRY(op.await(reads(host_name, transfer.host)));
  return Pipeline(op, transfer, *staging).run();
}

}  // namespace belay::detail
