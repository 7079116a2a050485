#include <cstdio>

#include "belay/sys/switches.h"
#include "belay/sys/trace.h"

// Some packagings of the toolkit leave NVTX out.
#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#define BELAY_HAS_NVTX 1
#else
#define BELAY_HAS_NVTX 0
#endif

namespace belay::sys {

constinit std::atomic<Range::Mode> Range::mode{kUndecided};

bool set_ranges(bool on) {
  Range::mode = on && BELAY_HAS_NVTX ? Range::kOn : Range::kOff;
  return BELAY_HAS_NVTX;
}

#if BELAY_HAS_NVTX

namespace {

nvtxDomainHandle_t domain() {
  static auto* const handle = nvtxDomainCreateA("belay");
  return handle;
}

}  // namespace

bool Range::push(const char* name) {
  if (Mode undecided = kUndecided; mode == kUndecided) {
    mode.compare_exchange_strong(undecided, internal::switched_on("BELAY_NVTX") ? kOn : kOff);
  }
  if (mode == kOff) return false;
  nvtxEventAttributes_t attributes{};
  attributes.version = NVTX_VERSION;
  attributes.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
  attributes.messageType = NVTX_MESSAGE_TYPE_ASCII;
  attributes.message.ascii = name;
  nvtxDomainRangePushEx(domain(), &attributes);
  return true;
}

void Range::pop() { nvtxDomainRangePop(domain()); }

#else

bool Range::push(const char* /*name*/) {
  if (mode.exchange(kOff) == kUndecided && internal::switched_on("BELAY_NVTX")) {
    std::fputs("belay: BELAY_NVTX is set, but the toolkit had no nvtx3/nvToolsExt.h\n", stderr);
  }
  return false;
}

void Range::pop() {}

#endif

}  // namespace belay::sys
