#include "belay/safe/core/alarms.h"

#include <atomic>

#include "belay/safe/core/allocation.h"

namespace belay::detail {

Result<int*> Alarms::flag(ContextState& context, const Lane& lane, ErrorCode code,
                          const char* message) {
  for (const Alarm& alarm : alarms_) {
    if (alarm.lane == &lane && alarm.message == message) return alarm.flag.data<int>();
  }
  BELAY_TRY(Buffer flag, allocate_host(context, sizeof(int)));
  *flag.data<int>() = 0;
  return alarms_.emplace_back(Alarm{&lane, code, message, std::move(flag)}).flag.data<int>();
}

Result<> Alarms::check(const Lane& lane) const {
  for (const Alarm& alarm : alarms_) {
    if (lane.depends_on(*alarm.lane) && std::atomic_ref(*alarm.flag.data<int>()).exchange(0)) {
      return Error(alarm.code, alarm.message);
    }
  }
  return {};
}

}  // namespace belay::detail
