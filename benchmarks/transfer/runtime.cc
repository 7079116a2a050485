// The group `other_runtime`: the core's remaining operations, small and large, beside CUDA's.
#include <string>
#include <vector>

#include "belay/benchmarks/suite.h"
#include "belay/safe/core.h"
#include "belay/sys/cublas.h"
#include "belay/sys/cudart.h"

namespace belay::benchmarks {
namespace {

constexpr Index kSize = sizeof(float);

// Two device arrays of n x n floats and one pinned one, of which `x` holds 0, 1, 2, ...
struct Arrays {
  static Result<Arrays> create(Bench& bench, Index n) {
    BELAY_TRY(auto pinned, PinnedBuffer<float>::zeros(bench.context, n * n));
    {
      BELAY_TRY(const auto host, pinned.access());
      for (Index i = 0; i < n * n; ++i) host[i] = static_cast<float>(i);
    }
    BELAY_TRY(auto x, to_device(bench.stream, pinned));
    BELAY_TRY(auto y, Vector<float>::zeros(bench.stream, n * n));
    return Arrays{
        bench, bench.stream.native_handle(), n, std::move(x), std::move(y), std::move(pinned)};
  }

  // Races a copy into `y`, after checking that it leaves `expected` at `position`.
  Result<> race_copy(const auto& from, const auto& to, Index position, Index expected,
                     const Baseline& vendor) {
    BELAY_TRY(copy(bench.stream, from, to));
    BELAY_TRY(const auto values, to_host(bench.stream, y));
    if (values[position] != static_cast<float>(expected)) return wrong_result("the copy differs");
    return bench.race([&](int) { return copy(bench.stream, from, to); }, {vendor});
  }

  Result<> race_run(const auto& from, const auto& to) {
    BELAY_TRY(copy(bench.stream, x, y));
    const auto memcpy = [&](int) {
      return sys::cudaMemcpyAsync(to.unsafe_data(), from.unsafe_data(), n * n * kSize,
                                  sys::cudaMemcpyDefault, native);
    };
    return race_copy(from, to, n, n, {"cudaMemcpyAsync", memcpy});
  }

  Bench& bench;
  sys::cudaStream_t native;
  Index n;
  Vector<float> x, y;
  PinnedBuffer<float> pinned;
};

// Runs `body` with a vendor's handle, made by `create` and destroyed afterwards.
template <class Handle>
Result<> with(const auto& create, sys::Status (*destroy)(Handle), const auto& body) {
  Handle handle = nullptr;
  BELAY_TRY(create(&handle));
  Result<> result = body(handle);
  BELAY_TRY(destroy(handle));
  return result;
}

Result<> with_cublas(Arrays& a, const auto& body) {
  return with(sys::cublasCreate, sys::cublasDestroy, [&](sys::cublasHandle_t handle) -> Result<> {
    BELAY_TRY(sys::cublasSetStream(handle, a.native));
    return body(handle);
  });
}

Result<> transposing(Arrays& a) {
  BELAY_TRY(const auto from, as_matrix(a.x, {a.n, a.n}));
  BELAY_TRY(const auto to, as_matrix(a.y, {a.n, a.n}));
  return with_cublas(a, [&](sys::cublasHandle_t handle) {
    const float one = 1, zero = 0;
    const auto geam = [&](int) {
      return sys::cublasSgeam_64(handle, sys::CUBLAS_OP_T, sys::CUBLAS_OP_N, a.n, a.n, &one,
                                 from.unsafe_data(), a.n, &zero, to.unsafe_data(), a.n,
                                 to.unsafe_data(), a.n);
    };
    return a.race_copy(transposed(from), to, 1, a.n, {"cublasSgeam", geam});
  });
}

Result<> strided(Arrays& a) {
  const Index size = a.n * a.n / 3;
  BELAY_TRY(const auto from, slice(a.x, {.size = size, .increment = 3}));
  BELAY_TRY(const auto to, slice(a.y, {.size = size, .increment = 2}));
  return with_cublas(a, [&](sys::cublasHandle_t handle) {
    const auto scopy = [&](int) {
      return sys::cublasScopy_64(handle, size, from.unsafe_data(), 3, to.unsafe_data(), 2);
    };
    return a.race_copy(from, to, 2, 3, {"cublasScopy", scopy});
  });
}

Result<> pinned_tile(Arrays& a) {
  const MatrixLayout layout{a.n - 4, a.n, a.n};
  BELAY_TRY(const auto from, as_matrix(a.pinned, layout));
  BELAY_TRY(const auto to, as_matrix(a.y, layout));
  const auto memcpy = [&](int) {
    return sys::cudaMemcpy2DAsync(to.unsafe_data(), a.n * kSize, from.unsafe_data(), a.n * kSize,
                                  layout.rows * kSize, a.n, sys::cudaMemcpyDefault, a.native);
  };
  return a.race_copy(from, to, a.n, a.n, {"cudaMemcpy2DAsync", memcpy});
}

Result<> zeros(Arrays& a) {
  const Index size = a.n * a.n;
  sys::cudaMemPoolProps properties{};
  properties.allocType = sys::cudaMemAllocationTypePinned;
  properties.location.type = sys::cudaMemLocationTypeDevice;
  const auto create = [&](auto* pool) { return sys::cudaMemPoolCreate(pool, &properties); };
  return with(create, sys::cudaMemPoolDestroy, [&](sys::cudaMemPool_t pool) -> Result<> {
    std::uint64_t keep = UINT64_MAX;
    BELAY_TRY(sys::cudaMemPoolSetAttribute(pool, sys::cudaMemPoolAttrReleaseThreshold, &keep));
    const auto ours = [&](int) -> Result<> {
      BELAY_TRY(Vector<float>::zeros(a.bench.stream, size));
      return {};
    };
    const auto theirs = [&](int) -> Result<> {
      void* data = nullptr;
      BELAY_TRY(sys::cudaMallocFromPoolAsync(&data, size * kSize, pool, a.native));
      BELAY_TRY(sys::cudaMemsetAsync(data, 0, size * kSize, a.native));
      return sys::cudaFreeAsync(data, a.native);
    };
    return a.bench.race(ours, {{"cudaMallocAsync", theirs}});
  });
}

Result<> replay(Arrays& a) {
  const Stream& stream = a.bench.stream;
  const auto ten_copies = [&](const Stream& on) -> Result<> {
    for (int i = 0; i < 10; ++i) BELAY_TRY(copy(on, reversed(a.x), a.y));
    return {};
  };
  BELAY_TRY(const Graph graph, Graph::capture(stream, [&] { return ten_copies(stream); }));

  // The same launches, captured by hand.
  const auto instantiate = [&](sys::cudaGraphExec_t* executable) {
    const auto capture = [&](sys::cudaGraph_t* recording) -> Result<> {
      BELAY_TRY(sys::cudaStreamBeginCapture(a.native, sys::cudaStreamCaptureModeRelaxed));
      BELAY_TRY(ten_copies(stream));
      return sys::cudaStreamEndCapture(a.native, recording);
    };
    return with(capture, sys::cudaGraphDestroy, [&](sys::cudaGraph_t recording) {
      return sys::cudaGraphInstantiateWithFlags(executable, recording, 0);
    });
  };
  return with(instantiate, sys::cudaGraphExecDestroy, [&](sys::cudaGraphExec_t executable) {
    return a.bench.race(
        [&](int) { return graph.replay(stream); },
        {{"cudaGraphLaunch", [&](int) { return sys::cudaGraphLaunch(executable, a.native); }}});
  });
}

const Group kGroup("other_runtime", [](Suite& suite) {
  const std::pair<const char*, Result<> (*)(Arrays&)> operations[] = {
      {"copy", [](Arrays& a) { return a.race_run(a.x.view(), a.y.view()); }},
      {"pinned_up", [](Arrays& a) { return a.race_run(a.pinned.view(), a.y.view()); }},
      {"pinned_down", [](Arrays& a) { return a.race_run(a.x.view(), a.pinned.view()); }},
      {"pinned_tile", pinned_tile},
      {"transposing", transposing},
      {"strided", strided},
      {"zeros", zeros},
      {"replay", replay},
  };
  for (const auto& [name, operation] : operations) {
    for (const Index n : {suite.size(32), suite.size(4096)}) {
      suite.add(name + ("/" + std::to_string(n * n)),
                [n, run = operation](Bench& bench) -> Result<> {
                  BELAY_TRY(Arrays arrays, Arrays::create(bench, n));
                  return run(arrays);
                });
    }
  }
});

}  // namespace
}  // namespace belay::benchmarks
