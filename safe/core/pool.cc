#include "belay/safe/core/pool.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "belay/safe/core/call.h"

namespace belay::detail {

Result<> Pool::create(const DeviceInfo& device) {
  capacity_ = device.memory_bytes;
  sys::cudaMemPoolProps properties{};
  properties.allocType = sys::cudaMemAllocationTypePinned;
  properties.location.type = sys::cudaMemLocationTypeDevice;
  properties.location.id = device.ordinal;
  BELAY_TRY(sys::cudaMemPoolCreate(&native_, &properties));

  std::uint64_t keep_everything = UINT64_MAX;
  return sys::cudaMemPoolSetAttribute(native_, sys::cudaMemPoolAttrReleaseThreshold,
                                      &keep_everything);
}

Result<> Pool::set_limit(Index bytes) {
  if (bytes < 0) {
    return Error(ErrorCode::kInvalidArgument, join({"the pool's limit is ", bytes, ", below 0"}));
  }
  accounts_.limit = bytes;
  return {};
}

Result<void*> Pool::allocate(Index bytes, Lane& lane) {
  const Index most = std::min(accounts_.limit, capacity_);
  if (bytes > most - accounts_.used) {
    return Error(ErrorCode::kOutOfMemory,
                 join({bytes, " bytes are needed, ", accounts_.used, " are in use and ",
                       most == capacity_ ? "the device has " : "the pool's limit is ", most}));
  }
  void* data = nullptr;
  BELAY_TRY(sys::cudaMallocFromPoolAsync(&data, bytes, native_, lane.native()));
  accounts_.used += bytes;
  accounts_.peak = std::max(accounts_.peak, accounts_.used);
  return data;
}

Result<> Pool::free(void* data, Index bytes, Lane& lane) {
  accounts_.used -= bytes;
  const sys::Status status = sys::cudaFreeAsync(data, lane.native());
  lane.advance();
  if (!status.ok()) abandoned_.push_back(data);
  return status;
}

void Pool::abandon(void* data, Index bytes) {
  accounts_.used -= bytes;
  abandoned_.push_back(data);
}

Result<PoolStatistics> Pool::statistics() const {
  std::uint64_t reserved = 0;
  BELAY_TRY(
      sys::cudaMemPoolGetAttribute(native_, sys::cudaMemPoolAttrReservedMemCurrent, &reserved));
  PoolStatistics statistics = accounts_;
  statistics.reserved = static_cast<Index>(reserved);
  return statistics;
}

Result<> Pool::trim() { return sys::cudaMemPoolTrimTo(native_, 0); }

Result<> Pool::destroy(Lane& lane) {
  sys::Status first;
  const auto note = [&](sys::Status status) { first = first.ok() ? status : first; };
  for (void* data : std::exchange(abandoned_, {})) note(sys::cudaFreeAsync(data, lane.native()));
  note(sys::cudaStreamSynchronize(lane.native()));
  if (native_) note(sys::cudaMemPoolDestroy(std::exchange(native_, nullptr)));
  return first;
}

}  // namespace belay::detail
