// Runs the benchmark groups and prints each one's ratio to the vendor.
#include <benchmark/benchmark.h>

#include <charconv>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <string_view>

#include "belay/benchmarks/suite.h"
#include "belay/tests/simulator/simulator.h"

namespace belay::benchmarks {
namespace {

constexpr char kUsage[] =
    "usage: benchmarks [--seed N] [--json FILE] [--smoke] [--benchmark_filter=REGEX]\n"
    "  --seed N     draws other sizes and data; 0 gives the nominal sizes\n"
    "  --json FILE  writes a list of {group, case, belay_us, baseline_us}\n"
    "  --smoke      checks tiny versions of the cases on the simulator\n"
    "Cases are named GROUP/CASE.\n";

struct Flags {
  std::uint64_t seed = 0;
  std::filesystem::path json;
  bool smoke = false;
};

struct Figure {
  const Case* source;
  double belay_us;
  double baseline_us;
  std::map<std::string, double> notes;
};

bool parse(int argc, char** argv, Flags& flags) {
  for (int i = 1; i < argc; ++i) {
    const std::string_view flag = argv[i];
    if (flag == "--smoke") {
      flags.smoke = true;
    } else if (flag == "--json" && ++i < argc) {
      const char* directory = std::getenv("BUILD_WORKING_DIRECTORY");  // Set by `bazel run`.
      flags.json = std::filesystem::path(directory ? directory : "") / argv[i];
    } else if (flag == "--seed" && ++i < argc) {
      const std::string_view text = argv[i];
      const auto [end, error] = std::from_chars(text.begin(), text.end(), flags.seed);
      if (error != std::errc() || end != text.end()) return false;
    } else {
      return false;
    }
  }
  return true;
}

Result<Figure> measure(const Case& source, const Flags& flags, benchmark::State& state) {
  BELAY_TRY(const Context context, Context::create());
  BELAY_TRY(const Stream stream, context.create_stream());
  Bench bench{context, stream, std::mt19937_64(flags.seed)};
  bench.smoke = flags.smoke;
  BELAY_TRY(source.body(bench));
  if (bench.belay_us == 0) return wrong_result("the case ran no race");

  state.SetIterationTime(bench.belay_us / 1e6);
  state.SetLabel(bench.baseline);
  state.counters.insert(bench.notes.begin(), bench.notes.end());
  state.counters["baseline_us"] = bench.baseline_us;
  state.counters["ratio"] = bench.baseline_us / bench.belay_us;
  return Figure{&source, bench.belay_us, bench.baseline_us, bench.notes};
}

void summarize(const std::vector<Figure>& figures) {
  std::map<std::string, std::multimap<double, const Case*>> ratios;
  for (const Figure& f : figures)
    ratios[f.source->group].emplace(f.baseline_us / f.belay_us, f.source);
  std::printf("\n%-18s %5s %9s %7s\n", "group", "cases", "geomean", "worst");
  for (const auto& [group, cases] : ratios) {
    double sum = 0;
    for (const auto& [ratio, source] : cases) sum += std::log(ratio);
    std::printf("%-18s %5zu %8.2fx %6.2fx  %s\n", group.c_str(), cases.size(),
                std::exp(sum / cases.size()), cases.begin()->first,
                cases.begin()->second->name.c_str());
  }
}

void write_json(const std::vector<Figure>& figures, std::ostream& out) {
  const char* separator = "";
  out << '[';
  for (const Figure& f : figures) {
    out << std::exchange(separator, ",") << "\n{\"group\": " << std::quoted(f.source->group)
        << ", \"case\": " << std::quoted(f.source->name) << ", \"belay_us\": " << f.belay_us
        << ", \"baseline_us\": " << f.baseline_us;
    for (const auto& [name, value] : f.notes) {
      if (std::isfinite(value)) out << ", " << std::quoted(name) << ": " << value;
    }
    out << '}';
  }
  out << "\n]\n";
}

int run(const Flags& flags) {
  if (flags.smoke) simulator::install();
  const Result<Context> context = Context::create();  // Keeps the GPU started between cases.
  if (!context) {
    std::cerr << "benchmarks need a GPU: " << context.error().message() << '\n';
    return 1;
  }
  benchmark::AddCustomContext("device", context->device().name);
  benchmark::AddCustomContext("seed", std::to_string(flags.seed));

  const std::vector<Case> cases = Suite(flags.seed, flags.smoke).collect();
  std::vector<Figure> figures;
  for (const Case& source : cases) {
    const auto body = [&](benchmark::State& state) {
      for ([[maybe_unused]] const auto iteration : state) {
        const Result<Figure> figure = measure(source, flags, state);
        if (figure.ok()) {
          figures.push_back(*figure);
        } else {
          state.SkipWithError(figure.error().message().c_str());
        }
      }
    };
    benchmark::RegisterBenchmark((source.group + "/" + source.name).c_str(), body)
        ->Iterations(1)
        ->UseManualTime()
        ->Unit(benchmark::kMicrosecond);
  }
  const std::size_t attempted = benchmark::RunSpecifiedBenchmarks();
  if (!flags.smoke) summarize(figures);

  if (!flags.json.empty()) {
    std::ofstream out(flags.json);
    write_json(figures, out);
    if (!out.flush()) {
      std::cerr << "cannot write " << flags.json << '\n';
      return 1;
    }
  }
  return attempted > 0 && figures.size() >= attempted ? 0 : 1;
}

}  // namespace
}  // namespace belay::benchmarks

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv, [] { std::cout << belay::benchmarks::kUsage; });
  belay::benchmarks::Flags flags;
  if (belay::benchmarks::parse(argc, argv, flags)) return belay::benchmarks::run(flags);
  std::cerr << belay::benchmarks::kUsage;
  return 2;
}
