// The benchmark harness. A case is a contest between belay and the vendor on the same data:
//
//   const Group kGroup("scal", [](Suite& suite) {
//     const Index n = suite.size(1 << 20);
//     suite.add(std::to_string(n), [n](Bench& bench) -> Result<> {
//       BELAY_TRY(auto x, ...);  // Set up, run once and check the result.
//       return bench.race([&](int) { return blas::scal(bench.stream, 2.f, x); },
//                         {{"cublasSscal", [&](int) { return sys::cublasSscal(...); }}});
//     });
//   });
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "belay/safe/core/context.h"

namespace belay::benchmarks {

// One call. The argument counts calls, for rotating among inputs.
using Runner = std::function<Result<>(int)>;

struct Baseline {
  std::string name;
  Runner run;
};

enum class Timing {
  kThroughput,  // Calls are enqueued back to back, and the stream is waited for once.
  kLatency,     // The stream is waited for after every call.
  kHost,        // The host's time alone, in batches too short to fill the launch queue.
};

// What a case works with. Each has a fresh context. Baselines enqueue on stream.native_handle().
struct Bench {
  // Warms up, then times the sides in turn and keeps each one's median. The fastest baseline
  // counts; one that fails on its first call is left out, unless all do.
  Result<> race(const Runner& belay, const std::vector<Baseline>& baselines,
                Timing timing = Timing::kThroughput);

  // How many sets of inputs of this size to rotate among so that none stays in the L2 cache.
  int rotation(Index bytes) const;

  const Context& context;
  const Stream& stream;
  std::mt19937_64 random;

  // Further figures to report, such as "plan_us".
  std::map<std::string, double> notes = {};

  double belay_us = 0;
  double baseline_us = 0;
  std::string baseline = {};
  bool smoke = false;
};

// The failure of a case's check.
Error wrong_result(const std::string& what,
                   std::source_location location = std::source_location::current());

struct Case {
  std::string group;
  std::string name;
  std::function<Result<>(Bench&)> body;
};

class Suite {
 public:
  Suite(std::uint64_t seed, bool smoke) : seed_(seed), smoke_(smoke) {}

  // `nominal` for seed 0, and otherwise a multiple of `step` between about 0.7 and 1.4 times that.
  // In a smoke run, which checks the cases on the simulator, it is at most `smoke_size`.
  Index size(Index nominal, Index step = 1, Index smoke_size = 64);

  void add(std::string name, std::function<Result<>(Bench&)> body);

  std::uint64_t seed() const { return seed_; }
  bool smoke() const { return smoke_; }

  // The cases of all groups.
  std::vector<Case> collect();

 private:
  std::uint64_t seed_;
  bool smoke_;
  std::mt19937_64 random_;
  std::string group_;
  std::vector<Case> cases_;
};

// Define one at namespace scope in an alwayslink library.
struct Group {
  Group(const char* name, void (*add_cases)(Suite&));
};

}  // namespace belay::benchmarks
