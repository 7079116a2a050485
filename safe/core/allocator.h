// A source of device memory that takes the place of a context's own pool.
//
//   struct Shared : belay::Allocator {
//     belay::Result<void*> allocate(belay::Index bytes, CUstream_st* stream) override;
//     belay::Result<> deallocate(void* data, belay::Index bytes, CUstream_st* stream) override;
//   };
//   BELAY_TRY(auto context, belay::Context::create({.allocator = std::make_shared<Shared>()}));
#pragma once

#include "belay/safe/core/layout.h"
#include "belay/safe/core/result.h"

struct CUstream_st;

namespace belay {

// A context calls it on one thread at a time, with its device current and never for 0 bytes. The
// functions must not throw or call belay.
class Allocator {
 public:
  static constexpr int kAlignment = 256;

  virtual ~Allocator() = default;

  // Memory aligned to kAlignment that work enqueued on `stream` from now on may use.
  virtual Result<void*> allocate(Index bytes, CUstream_st* stream) = 0;

  // The memory is in use until the work enqueued so far on `stream` has finished. That may be
  // another stream than it was allocated on.
  virtual Result<> deallocate(void* data, Index bytes, CUstream_st* stream) = 0;
};

}  // namespace belay
