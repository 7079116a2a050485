#include "belay/benchmarks/suite.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include "belay/sys/cudart.h"

namespace belay::benchmarks {
namespace {

constexpr double kSampleMicroseconds = 1500;
constexpr double kSideMicroseconds = 40'000;
constexpr int kMostCallsPerSample = 200;
constexpr int kFewestSamples = 3;
constexpr int kMostSamples = 31;

// A race closer than this gets so many times the samples, since noise could decide it.
constexpr double kClose = 1.05;
constexpr int kCloseFactor = 4;

std::multimap<std::string, void (*)(Suite&)>& groups() {
  static std::multimap<std::string, void (*)(Suite&)> all;
  return all;
}

class Side {
 public:
  Side(std::string name, const Runner& run, sys::cudaStream_t stream, Timing timing)
      : name_(std::move(name)), run_(&run), stream_(stream), timing_(timing) {}

  Result<> warm_up(bool smoke) {
    BELAY_TRY(const double first, time(1));
    BELAY_TRY(const double once, smoke ? first : time(1));
    calls_ = smoke ? 1 : std::clamp<int>(kSampleMicroseconds / once, 1, kMostCallsPerSample);
    wanted_ =
        smoke ? 1
              : std::clamp<int>(kSideMicroseconds / (once * calls_), kFewestSamples, kMostSamples);
    return {};
  }

  Result<> sample(int factor) {
    if (std::ssize(samples_) >= wanted_ * factor) return {};
    BELAY_TRY(const double each, time(calls_));
    samples_.insert(std::ranges::upper_bound(samples_, each), each);
    return {};
  }

  double median() const { return samples_[samples_.size() / 2]; }
  const std::string& name() const { return name_; }

 private:
  // Microseconds per call.
  Result<double> time(int calls) {
    using Clock = std::chrono::steady_clock;
    BELAY_TRY(sys::cudaStreamSynchronize(stream_));
    const auto start = Clock::now();
    for (int i = 0; i < calls; ++i) {
      BELAY_TRY((*run_)(count_++));
      if (timing_ == Timing::kLatency) BELAY_TRY(sys::cudaStreamSynchronize(stream_));
    }
    if (timing_ == Timing::kThroughput) BELAY_TRY(sys::cudaStreamSynchronize(stream_));
    return std::chrono::duration<double, std::micro>(Clock::now() - start).count() / calls;
  }

  std::string name_;
  const Runner* run_;
  sys::cudaStream_t stream_;
  Timing timing_;
  int count_ = 0;
  int calls_ = 1;
  int wanted_ = 1;
  std::vector<double> samples_;
};

}  // namespace

Result<> Bench::race(const Runner& belay, const std::vector<Baseline>& baselines, Timing timing) {
  Side ours("belay", belay, stream.native_handle(), timing);
  BELAY_TRY(ours.warm_up(smoke));
  std::vector<Side> theirs;
  Result<> last = wrong_result("there is no baseline");
  for (const auto& [name, run] : baselines) {
    Side side(name, run, stream.native_handle(), timing);
    last = side.warm_up(smoke);
    if (last) theirs.push_back(side);
  }
  // The simulator stands in only for the vendor calls that belay makes.
  if (theirs.empty() && smoke && last.error().code() == ErrorCode::kMissingFunction) {
    theirs.push_back(ours);
  }
  if (theirs.empty()) return last;

  for (int round = 0, factor = 1; round < kMostSamples * factor; ++round) {
    BELAY_TRY(ours.sample(factor));
    for (Side& side : theirs) BELAY_TRY(side.sample(factor));
    const double best = std::ranges::min(theirs, {}, &Side::median).median();
    const bool close = ours.median() < kClose * best && best < kClose * ours.median();
    if (round == kMostSamples - 1 && close && !smoke) factor = kCloseFactor;
    std::erase_if(theirs, [&](const Side& side) { return round > 0 && side.median() > 2 * best; });
  }
  const Side best = std::ranges::min(theirs, {}, &Side::median);
  belay_us = ours.median();
  baseline_us = best.median();
  baseline = best.name();
  return stream.synchronize();
}

int Bench::rotation(Index bytes) const {
  if (smoke) return 1;
  return std::min<Index>(2 * context.device().l2_cache_bytes / std::max<Index>(bytes, 1) + 1, 256);
}

Error wrong_result(const std::string& what, std::source_location location) {
  return Error(ErrorCode::kInvalidArgument, "wrong result: " + what, location);
}

Index Suite::size(Index nominal, Index step, Index smoke_size) {
  double size = smoke_ ? std::min(nominal, smoke_size) : nominal;
  if (seed_ == 0 && !smoke_) return nominal;
  if (seed_ != 0) size *= std::exp2(std::uniform_real_distribution(-0.5, 0.5)(random_));
  return std::max<Index>(std::llround(size / step), 1) * step;
}

void Suite::add(std::string name, std::function<Result<>(Bench&)> body) {
  cases_.push_back({group_, std::move(name), std::move(body)});
}

std::vector<Case> Suite::collect() {
  for (const auto& [name, add_cases] : groups()) {
    group_ = name;
    random_.seed(seed_);
    add_cases(*this);
  }
  return std::move(cases_);
}

Group::Group(const char* name, void (*add_cases)(Suite&)) { groups().emplace(name, add_cases); }

}  // namespace belay::benchmarks
