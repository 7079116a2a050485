// The groups `pageable`, `strided_transfer`, `view_copy` and `other_transfer`.
#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "belay/benchmarks/suite.h"
#include "belay/safe/transfer/copy.h"
#include "belay/safe/transfer/scope.h"
#include "belay/sys/cublas.h"
#include "belay/sys/cudart.h"

namespace belay::benchmarks {
namespace {

using Host = std::vector<float>;
using std::to_string;

constexpr Index kFloatsPerMebibyte = (1 << 20) / sizeof(float);

Host random_floats(Bench& bench, Index size) {
  Host values(size);
  std::uint64_t state = bench.random() | 1;
  for (float& value : values) value = static_cast<float>((state *= 0xd1342543de82ef95) >> 40);
  return values;
}

Index storage(const MatrixLayout& m) { return m.ld.value_or(m.rows) * m.cols; }

// Whether `to` holds `from`'s elements, compared in plain host memory.
bool same_elements(const Host& from, const MatrixLayout& from_layout, const Host& to,
                   const MatrixLayout& to_layout) {
  for (Index col = 0; col < from_layout.cols; ++col) {
    const auto first = from.begin() + col * from_layout.ld.value_or(from_layout.rows);
    const auto other = to.begin() + col * to_layout.ld.value_or(to_layout.rows);
    if (!std::equal(first, first + from_layout.rows, other)) return false;
  }
  return true;
}

// The vendor's call for one copy, given its two addresses.
using VendorCopy = std::function<sys::Status(const float* from, float* to, sys::cudaStream_t)>;

struct Transfer {
  MatrixLayout host;
  MatrixLayout device;
  bool upload;
  const char* vendor_name;
  VendorCopy vendor;
  bool scoped = false;
};

Result<> race_transfer(Bench& bench, const Transfer& t) {
  const Stream& stream = bench.stream;
  // Large host arrays rotate, so that the CPU's cache holds none of them.
  const Index bytes = storage(t.host) * Index{sizeof(float)};
  const int sets = bytes < (1 << 20) ? 1 : std::clamp<Index>((Index{256} << 20) / bytes, 1, 32);
  std::vector<Host> hosts(sets, random_floats(bench, storage(t.host)));
  BELAY_TRY(auto memory, to_device(stream, random_floats(bench, storage(t.device))));
  BELAY_TRY(const auto device, as_matrix(memory, t.device));

  std::vector<MatrixView<float, Memory::kHost>> views;
  for (Host& host : hosts) {
    BELAY_TRY(views.emplace_back(), as_matrix(host, t.host));
  }

  const auto ours = [&](int i) -> Result<> {
    const auto& host = views[i % sets];
    const auto send = [&](auto side) {
      return t.upload ? copy(stream, side, device) : copy(stream, device, side);
    };
    return t.scoped ? scoped(stream, lend(host), send) : send(host);
  };
  BELAY_TRY(ours(0));
  BELAY_TRY(const Host on_device, to_host(stream, memory));
  if (!same_elements(hosts[0], t.host, on_device, t.device))
    return wrong_result("the copy differs");

  const sys::cudaStream_t native = stream.native_handle();
  const auto theirs = [&](int i) -> Result<> {
    float* host = hosts[i % sets].data();
    BELAY_TRY(t.upload ? t.vendor(host, device.unsafe_data(), native)
                       : t.vendor(device.unsafe_data(), host, native));
    return sys::cudaStreamSynchronize(native);
  };
  BELAY_TRY(bench.race(ours, {{t.vendor_name, theirs}}));
  bench.notes["GB/s"] = t.host.rows * t.host.cols * sizeof(float) / bench.belay_us / 1e3;
  return {};
}

void add_both_ways(Suite& suite, const std::string& name, Transfer transfer,
                   const VendorCopy& download = {}) {
  for (const bool upload : {true, false}) {
    transfer.upload = upload;
    if (!upload && download) transfer.vendor = download;
    suite.add(name + (upload ? "/up" : "/down"),
              [transfer](Bench& bench) { return race_transfer(bench, transfer); });
  }
}

void add_contiguous(Suite& suite, Index nominal, bool scoped) {
  const Index n = suite.size(nominal);
  const auto memcpy = [n](const float* from, float* to, sys::cudaStream_t stream) {
    return sys::cudaMemcpyAsync(to, from, n * sizeof(float), sys::cudaMemcpyDefault, stream);
  };
  const MatrixLayout all{.rows = n, .cols = 1};
  add_both_ways(suite, to_string(n * sizeof(float)) + "B" + (scoped ? "/scoped" : ""),
                {all, all, true, "cudaMemcpy", memcpy, scoped});
}

// 64 MiB of elements in columns of the given height, each followed by a little padding.
std::vector<std::array<MatrixLayout, 2>> padded_matrices(Suite& suite) {
  std::vector<std::array<MatrixLayout, 2>> pairs;
  for (const Index nominal : {4, 64, 4096}) {
    const Index rows = suite.size(nominal);
    const Index cols = suite.size(64 * kFloatsPerMebibyte / rows);
    pairs.push_back({{{rows, cols, rows + 1}, {rows, cols, rows + 3}}});
  }
  return pairs;
}

std::string name_of(const MatrixLayout& m) { return to_string(m.rows) + "x" + to_string(m.cols); }

const Group kPageable("pageable", [](Suite& suite) {
  for (const Index mebibytes : {16, 64, 256}) {
    add_contiguous(suite, mebibytes * kFloatsPerMebibyte, /*scoped=*/false);
  }
});

// Sizes below those of `pageable`, and its scoped form.
const Group kOtherTransfers("other_transfer", [](Suite& suite) {
  for (const Index floats : {4, 1 << 10, 1 << 13, 1 << 15, 1 << 17, 1 << 18, 1 << 20}) {
    add_contiguous(suite, floats, /*scoped=*/false);
  }
  for (const Index floats : {1 << 10, 1 << 18, 1 << 24}) add_contiguous(suite, floats, true);
});

const Group kStrided("strided_transfer", [](Suite& suite) {
  constexpr int kSize = sizeof(float);
  for (const auto& [host_inc, device_inc] : {std::pair(2, 1), {1, 2}, {3, 5}}) {
    const int n = suite.size(4 << 20), h = host_inc, d = device_inc;
    add_both_ways(suite, "vector/" + to_string(n) + "/inc" + to_string(h) + "," + to_string(d),
                  {{1, n, h},
                   {1, n, d},
                   true,
                   "cublasSet/GetVector",
                   [=](const float* x, float* y, auto s) {
                     return sys::cublasSetVectorAsync(n, kSize, x, h, y, d, s);
                   }},
                  [=](const float* x, float* y, auto s) {
                    return sys::cublasGetVectorAsync(n, kSize, x, d, y, h, s);
                  });
  }
  for (const auto& [host, device] : padded_matrices(suite)) {
    const int m = host.rows, n = host.cols, h = *host.ld, d = *device.ld;
    add_both_ways(suite, "matrix/" + name_of(host),
                  {host, device, true, "cublasSet/GetMatrix",
                   [=](const float* a, float* b, auto s) {
                     return sys::cublasSetMatrixAsync(m, n, kSize, a, h, b, d, s);
                   }},
                  [=](const float* a, float* b, auto s) {
                    return sys::cublasGetMatrixAsync(m, n, kSize, a, d, b, h, s);
                  });
  }
});

Result<> race_view_copy(Bench& bench, const MatrixLayout& from, const MatrixLayout& to) {
  const Stream& stream = bench.stream;
  const Host source = random_floats(bench, storage(from));
  std::vector<Vector<float>> memory;
  std::vector<MatrixView<float>> inputs, outputs;
  const int sets = bench.rotation(storage(from) * Index{sizeof(float)});
  for (int i = 0; i < sets; ++i) {
    BELAY_TRY(memory.emplace_back(), to_device(stream, source));
    BELAY_TRY(inputs.emplace_back(), as_matrix(memory.back(), from));
    BELAY_TRY(memory.emplace_back(), Vector<float>::zeros(stream, storage(to)));
    BELAY_TRY(outputs.emplace_back(), as_matrix(memory.back(), to));
  }
  const auto ours = [&](int i) { return copy(stream, inputs[i % sets], outputs[i % sets]); };
  BELAY_TRY(ours(0));
  BELAY_TRY(const Host result, to_host(stream, memory[1]));
  if (!same_elements(source, from, result, to)) return wrong_result("the copy differs");

  const sys::cudaStream_t native = stream.native_handle();
  const auto theirs = [&](int i) {
    return sys::cudaMemcpy2DAsync(outputs[i % sets].unsafe_data(), *to.ld * sizeof(float),
                                  inputs[i % sets].unsafe_data(), *from.ld * sizeof(float),
                                  from.rows * sizeof(float), from.cols,
                                  sys::cudaMemcpyDeviceToDevice, native);
  };
  BELAY_TRY(bench.race(ours, {{"cudaMemcpy2D", theirs}}));
  bench.notes["GB/s"] = 2 * from.rows * from.cols * sizeof(float) / bench.belay_us / 1e3;
  return {};
}

const Group kViewCopy("view_copy", [](Suite& suite) {
  for (const auto& pair : padded_matrices(suite)) {
    suite.add(name_of(pair[0]),
              [pair](Bench& bench) { return race_view_copy(bench, pair[0], pair[1]); });
  }
});

}  // namespace
}  // namespace belay::benchmarks
