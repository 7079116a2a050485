#include "belay/safe/core/alarms.h"

#include <algorithm>
#include <atomic>

#include "belay/safe/core/allocation.h"

namespace belay::detail {
namespace {

constexpr std::size_t kMostUnread = 64;

}  // namespace

Result<std::shared_ptr<int>> Alarms::new_flag(ContextState& context) {
  auto free = std::ranges::find(stock_, 1, &std::shared_ptr<int>::use_count);
  if (free == stock_.end()) {
    BELAY_TRY(Buffer memory, allocate_host(context, kMostUnread * sizeof(int)));
    const auto slab = std::make_shared<Buffer>(std::move(memory));
    for (std::size_t i = 0; i < kMostUnread; ++i) {
      stock_.emplace_back(slab->data<int>() + i, [slab](int*) {});
    }
    free = stock_.end() - 1;
  }
  **free = 0;
  return *free;
}

Result<int*> Alarms::arm(ContextState& context, Lane& lane, ErrorCode code, const char* message) {
  if (live_.size() >= kMostUnread) collect();
  Signal signal{nullptr, code, message};
  if (live_.size() >= kMostUnread) {
    const auto alike = std::find_if(live_.rbegin(), live_.rend(), [&](const Alarm& alarm) {
      return alarm.lane == &lane && alarm.signal.message == message && !alarm.raised;
    });
    if (alike != live_.rend()) signal = alike->signal;
  }
  if (!signal.flag) {
    BELAY_TRY(signal.flag, new_flag(context));
  }
  arm(lane, signal);
  return signal.flag.get();
}

void Alarms::arm(Lane& lane, const Signal& signal) {
  const auto known = std::ranges::find_if(
      live_, [&](const Alarm& alarm) { return alarm.signal.flag == signal.flag && !alarm.raised; });
  Alarm& alarm = known != live_.end() ? *known : live_.emplace_back(Alarm{signal});
  alarm.lane = &lane;
  alarm.tick = lane.now() + 1;
  alarm.unreported_from.try_emplace(&lane, alarm.tick);
}

void Alarms::spread(const Lane& from, Tick tick, const Lane& to) {
  for (Alarm& alarm : live_) {
    const auto source = alarm.unreported_from.find(&from);
    if (source != alarm.unreported_from.end() && source->second <= tick) {
      alarm.unreported_from.try_emplace(&to, to.now() + 1);
    }
  }
}

bool Alarms::concern(const Lane& lane) {
  collect();
  return std::ranges::any_of(live_,
                             [&](const Alarm& a) { return a.unreported_from.contains(&lane); });
}

Result<> Alarms::examine(const Lane& lane, Tick tick) {
  collect();
  for (Alarm& alarm : live_) {
    const auto here = alarm.unreported_from.find(&lane);
    if (!alarm.raised || here == alarm.unreported_from.end() || here->second > tick) continue;
    const Report report{here->second, Error(alarm.signal.code, alarm.signal.message)};
    Tick& from = reported_.try_emplace({&lane, lane.now()}, report).first->second.from;
    from = std::min(from, report.from);
    alarm.unreported_from.erase(here);
  }
  const auto report = reported_.lower_bound({&lane, tick});
  if (report == reported_.end() || report->first.first != &lane || report->second.from > tick) {
    return {};
  }
  return report->second.error;
}

void Alarms::collect() {
  for (Alarm& alarm : live_) {
    alarm.raised = alarm.raised || std::atomic_ref(*alarm.signal.flag).exchange(0) != 0;
  }
  std::erase_if(live_, [](const Alarm& alarm) {
    return alarm.lane->finished(alarm.tick) && (!alarm.raised || alarm.unreported_from.empty());
  });
}

}  // namespace belay::detail
