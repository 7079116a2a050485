// Random programs over four streams must give what running their calls one by one gives.
// BELAY_MODEL_PROGRAMS sets how many run.
#include <array>
#include <cstdlib>
#include <functional>
#include <optional>
#include <random>

#include "belay/safe/blas/level1.h"
#include "belay/safe/core/pinned_buffer.h"
#include "belay/safe/graph/graph.h"
#include "belay/safe/transfer/scope.h"
#include "belay/sys/cudart.h"
#include "belay/sys/table.h"
#include "belay/tests/support/device_test.h"

namespace belay::test {
namespace {

using Host = std::vector<float>;
using Effect = std::function<void()>;  // What a call does to the model.

constexpr Index kSize = 96;
constexpr int kSteps = 60;

// Elements of an array of the model.
struct Elements {
  float& operator[](Index i) const {
    const Index step = std::abs(at.increment);
    return (*array)[at.offset + (at.increment > 0 ? i : at.size - 1 - i) * step];
  }

  bool meets(const Elements& other) const {
    for (Index i = 0; i < at.size * other.at.size; ++i) {
      if (&(*this)[i % at.size] == &other[i / at.size]) return true;
    }
    return false;
  }

  std::shared_ptr<Host> array;
  Slice at;
};

template <class Owner>
struct Mirrored {
  Owner real;
  std::shared_ptr<Host> model;
};

// What programs share, since it is slow to make.
struct Rig {
  Context context = must(Context::create());
  PinnedBuffer<float> pinned = must(PinnedBuffer<float>::zeros(context, kSize));
  Vector<char> ballast = must(Vector<char>::zeros(must(context.create_stream()),
                                                  simulator::installed() ? 1 : Index{128} << 20));
};

class Program {
 public:
  Program(Rig& rig, unsigned seed) : rig_(rig), random_(seed) {
    for (int i = 0; i < 4; ++i) streams_.push_back(must(rig.context.create_stream()));
    for (auto& buffer : buffers_) allocate(buffer);
    write_pinned();
  }

  // Whether everything that the host saw agreed with the model.
  bool run() {
    for (int i = 0; i < kSteps; ++i) step();
    for (const auto& buffer : buffers_) {
      agrees_ &= must(to_host(any_stream(), buffer.real)) == *buffer.model;
    }
    write_pinned();
    return agrees_;
  }

 private:
  struct Recorded {
    Graph graph;
    std::vector<Effect> effects;
  };

  Index below(Index bound) { return static_cast<Index>(random_() % bound); }
  auto& any(auto& choices) { return choices[below(std::ssize(choices))]; }
  Stream& any_stream() { return any(streams_); }

  Host noise() {
    Host values(kSize);
    for (float& value : values) value = static_cast<float>(below(1000));
    return values;
  }

  // The same random slice of the real memory and of the model.
  template <class Owner>
  auto part(Mirrored<Owner>& whole, Index size) {
    const Index step = std::array<Index, 5>{1, 1, 2, 3, -1}[below(5)];
    const Slice at{below(kSize - (size - 1) * std::abs(step)), size, step};
    return std::pair(must(slice(whole.real, at)), Elements{whole.model, at});
  }

  void step() {
    Stream& stream = any_stream();
    switch (below(16)) {
      case 0:
        return allocate(any(buffers_));
      case 1:
        return capture(stream, any(graphs_));
      case 2:
      case 3:
        return replay(stream, any(graphs_));
      case 4:
        return exchange_with_host(stream, /*lent=*/below(2));
      case 5:
        return below(2) ? write_pinned() : must(stream.synchronize());
      case 6:
        stream = must(rig_.context.create_stream());
        return;
      case 7:  // Holds a real stream back for some tens of microseconds.
        return must(sys::cudaMemsetAsync(rig_.ballast.view().unsafe_data(), 0, rig_.ballast.size(),
                                         stream.native_handle()));
      default:
        return compute(stream)();
    }
  }

  void allocate(Mirrored<Vector<float>>& buffer) {
    buffer = {};
    buffer.model = std::make_shared<Host>(noise());
    if (below(2)) {
      buffer.real = must(to_device(any_stream(), *buffer.model));
    } else {
      std::ranges::fill(*buffer.model, 0.f);
      buffer.real = must(Vector<float>::zeros(any_stream(), kSize));
    }
  }

  Effect compute(const Stream& stream) {
    const Index size = 1 + below(30);
    const auto finish = [&](const Result<>& enqueued, const Elements& x, const Elements& y,
                            float sign, float keep) -> Effect {
      if (x.meets(y)) {
        agrees_ &= !enqueued.ok() && enqueued.error().code() == ErrorCode::kOverlap;
        return [] {};
      }
      must(enqueued);
      return [=] {
        for (Index i = 0; i < size; ++i) y[i] = sign * x[i] + keep * y[i];
      };
    };
    const auto [a, a_model] = part(any(buffers_), size);
    auto [b, b_model] = part(any(buffers_), size);
    const auto [pinned, pinned_model] = part(pinned_, size);
    switch (below(6)) {
      case 0:
        return finish(copy(stream, pinned, a), pinned_model, a_model, 1, 0);
      case 1:
        return finish(copy(stream, a, pinned), a_model, pinned_model, 1, 0);
      case 2:
      case 3:
        if (!a_model.meets(b_model)) {
          return finish(blas::axpy(stream, -1.f, a, b), a_model, b_model, -1, 1);
        }
        [[fallthrough]];
      default:
        return finish(copy(stream, a, b), a_model, b_model, 1, 0);
    }
  }

  void capture(const Stream& stream, std::optional<Recorded>& slot) {
    std::vector<Effect> effects;
    Graph graph = must(Graph::capture(stream, [&] {
      for (Index calls = 1 + below(4); calls > 0; --calls) effects.push_back(compute(stream));
      return Result<>();
    }));
    slot = Recorded{std::move(graph), std::move(effects)};
  }

  void replay(const Stream& stream, const std::optional<Recorded>& recorded) {
    if (!recorded) return;
    must(recorded->graph.replay(stream));
    for (const Effect& effect : recorded->effects) effect();
  }

  // Uploads, computes and downloads, each on a stream of its own.
  void exchange_with_host(const Stream& stream, bool lent) {
    const Index size = 1 + below(30);
    Mirrored<Host> host{noise(), nullptr};
    host.model = std::make_shared<Host>(host.real);
    const auto body = [&](auto memory) {
      Mirrored<decltype(memory)> whole{memory, host.model};
      for (const bool up : {true, false}) {
        const auto [near, near_model] = part(whole, size);
        const auto [far, far_model] = part(any(buffers_), size);
        must(up ? copy(any_stream(), near, far) : copy(any_stream(), far, near));
        const auto [from, to] =
            up ? std::pair(near_model, far_model) : std::pair(far_model, near_model);
        for (Index i = 0; i < size; ++i) to[i] = from[i];
        compute(any_stream())();
      }
      return Result<>();
    };
    must(lent ? scoped(stream, lend(host.real), body) : body(view_of(host.real)));
    agrees_ &= host.real == *host.model;
  }

  void write_pinned() {
    const auto host = must(rig_.pinned.access());
    agrees_ &= pinned_.model->empty() || std::ranges::equal(host, *pinned_.model);
    *pinned_.model = noise();
    std::ranges::copy(*pinned_.model, host.begin());
  }

  Rig& rig_;
  std::mt19937 random_;
  std::vector<Stream> streams_;
  std::array<Mirrored<Vector<float>>, 3> buffers_;
  Mirrored<VectorView<float, Memory::kPinned>> pinned_{rig_.pinned, std::make_shared<Host>()};
  std::array<std::optional<Recorded>, 2> graphs_;
  bool agrees_ = true;
};

TEST(Model, RandomProgramsGiveWhatRunningThemInOrderGives) {
  const char* wanted = std::getenv("BELAY_MODEL_PROGRAMS");
  const unsigned programs = wanted ? std::stoul(wanted) : 200;
  const LeakCheck leak_check;
  Rig rig;
  for (unsigned seed = 0; seed < programs; ++seed) {
    ASSERT_TRUE(Program(rig, seed).run()) << "seed " << seed;
  }
  must(rig.context.close());
}

// Drops one wait between streams in each program, and exits with 0 once that has been noticed.
[[noreturn]] void run_with_a_wait_removed() {
  static int waits_until_the_dropped_one;
  sys::replace(
      &sys::cudaStreamWaitEvent, +[](sys::cudaStream_t, sys::cudaEvent_t event, unsigned) {
        // The host waiting for the event keeps the order too.
        if (waits_until_the_dropped_one-- == 0) return sys::cudaSuccess;
        return static_cast<sys::cudaError_t>(sys::cudaEventSynchronize(event).raw());
      });
  Rig rig;
  for (unsigned seed = 0; seed < (simulator::installed() ? 20 : 2000); ++seed) {
    waits_until_the_dropped_one = static_cast<int>(seed % 10);
    try {
      if (!Program(rig, seed).run()) std::_Exit(0);
    } catch (const std::exception&) {
      // The simulator faults when memory is used before its allocation or after its free.
      const Result<> state = rig.context.synchronize();
      std::_Exit(!state && state.error().code() == ErrorCode::kContextLost ? 0 : 2);
    }
  }
  std::_Exit(1);
}

TEST(ModelDeathTest, ItCatchesARemovedWait) {
  EXPECT_EXIT(run_with_a_wait_removed(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace belay::test
