#include "belay/safe/blas/routine.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace belay::detail {
namespace {

using kernels::MapOp;

// A stream has a handle of its own. All graphs share the context's, because destroying a handle
// waits for the device, which a capture in progress would not survive.
struct Cublas {
  static Result<Cublas> create(Launch& launch) {
    Cublas cublas{VendorHandle<sys::cublasDestroy>(launch.context())};
    BELAY_TRY(sys::cublasCreate(cublas.handle.out()));
    if (environment_lowers_precision()) {
      BELAY_TRY(sys::cublasSetMathMode(cublas.handle.get(), sys::CUBLAS_PEDANTIC_MATH));
    }
    return cublas;
  }

  // Setting the stream makes cuBLAS forget its workspace.
  Result<> bind(Launch& launch) {
    BELAY_TRY(const Workspace* workspace, launch.attachment<Workspace>());
    BELAY_TRY(sys::cublasSetStream(handle.get(), launch.stream()));
    BELAY_TRY(
        sys::cublasSetWorkspace(handle.get(), workspace->buffer.data(), workspace->buffer.bytes()));
    bound = true;
    return {};
  }

  VendorHandle<sys::cublasDestroy> handle;
  bool bound = false;
  bool device_scalars = false;
};

// Room for alpha and beta.
struct ScalarSlots {
  static Result<ScalarSlots> create(Launch& launch) {
    BELAY_TRY(Buffer buffer, launch.allocate(2 * sizeof(c64)));
    return ScalarSlots{std::move(buffer)};
  }

  Buffer buffer;
};

kernels::Strided one_element(const void* address) { return {const_cast<void*>(address), 1, 1, 1}; }

}  // namespace

Dense laid_out_as(const Dense& shape, std::byte* memory, Order order, Index ld) {
  const Region first{{}, memory, shape.rows(), shape.cols(), ld, order, shape.first.element_size};
  return {first, shape.count, shape.count > 1 ? ld * first.outer() : 0, shape.conjugated};
}

Index Workspace::bytes_on(const DeviceInfo& device) {
  return Index{device.compute_capability >= 90 ? 32 : 8} << 20;
}

Result<Workspace> Workspace::create(Launch& launch) {
  BELAY_TRY(Buffer buffer, launch.allocate(bytes_on(launch.device())));
  return Workspace{std::move(buffer)};
}

bool environment_lowers_precision() {
  constexpr const char* kSwitches[] = {"NVIDIA_TF32_OVERRIDE", "CUBLAS_EMULATE_SINGLE_PRECISION",
                                       "CUBLAS_EMULATE_DOUBLE_PRECISION"};
  // cuBLAS reads them once, so what was ever set still counts.
  static std::atomic<bool> seen = false;
  for (const char* name : kSwitches) {
    const char* value = std::getenv(name);
    if (value != nullptr && std::string_view(value) != "0") seen = true;
  }
  return seen;
}

Result<sys::cublasHandle_t> Work::prepare_handle() {
  BELAY_TRY(Cublas * cublas,
            launch.capturing() ? launch.context_attachment<Cublas>() : launch.attachment<Cublas>());
  if (!cublas->bound || launch.capturing()) BELAY_TRY(cublas->bind(launch));
  BELAY_TRY(const bool on_device, gather_scalars());
  if (on_device != cublas->device_scalars) {
    const auto mode = on_device ? sys::CUBLAS_POINTER_MODE_DEVICE : sys::CUBLAS_POINTER_MODE_HOST;
    BELAY_TRY(sys::cublasSetPointerMode(cublas->handle.get(), mode));
    cublas->device_scalars = on_device;
  }
  return cublas->handle.get();
}

Result<bool> Work::gather_scalars() {
  if ((scalars[0].device == nullptr) != (scalars[1].device == nullptr)) {
    const int on_host = scalars[0].device == nullptr ? 0 : 1;
    BELAY_TRY(const ScalarSlots* slots, launch.attachment<ScalarSlots>());
    c64* slot = slots->buffer.data<c64>() + on_host;
    BELAY_TRY(kernels::map(
        {.type = ElementType::kC64, .out = one_element(slot), .alpha = {scalars[on_host]}},
        launch.stream()));
    scalars[on_host].device = slot;
  }
  return scalars[0].device != nullptr;
}

Result<> Work::conjugate_scalars() {
  for (int i = 0; i < 2; ++i) {
    if (scalars[i].device == nullptr) {
      visit_element<c32, c64>(type, [&]<class T>() {
        scalars[i] = kernels::Coefficient::of(std::conj(scalars[i].as<T>()));
      });
      continue;
    }
    BELAY_TRY(const ScalarSlots* slots, launch.attachment<ScalarSlots>());
    c64* slot = slots->buffer.data<c64>() + i;
    BELAY_TRY(kernels::map({.op = MapOp::kConjugate,
                            .type = type,
                            .out = one_element(slot),
                            .a = one_element(scalars[i].device)},
                           launch.stream()));
    scalars[i].device = slot;
  }
  return {};
}

Result<std::byte*> Work::temporary(Index bytes) {
  if (bytes == 0) return nullptr;
  BELAY_TRY(Buffer buffer, launch.allocate(bytes));
  return temporaries_.emplace_back(std::move(buffer)).data();
}

Result<> Work::assign(const Dense& from, const Dense& to, ElementType elements) {
  if (to.empty()) return {};
  return kernels::map({.op = from.conjugated == to.conjugated ? MapOp::kCopy : MapOp::kConjugate,
                       .type = elements,
                       .batch = to.count,
                       .out = to.strided(),
                       .a = from.strided()},
                      launch.stream());
}

Result<Dense> Work::copy_of(const Dense& a, Order order, bool conjugated) {
  BELAY_TRY(std::byte * memory, temporary(a.count * a.first.bytes()));
  const Index ld = std::max<Index>(order == Order::kRowMajor ? a.cols() : a.rows(), 1);
  Dense copy = laid_out_as(a, memory, order, ld);
  copy.conjugated = conjugated;
  BELAY_TRY(assign(a, copy, type));
  return copy;
}

Result<> Work::scale_by_beta(const Dense& out) {
  return kernels::map({.op = MapOp::kCombine,
                       .type = type,
                       .batch = out.count,
                       .out = out.strided(),
                       .b = out.strided(),
                       .beta = {scalars[1]}},
                      launch.stream());
}

Result<> Routine::match_shape(const char* name, const Region& a, const char* other,
                              const Region& b) const {
  if (a.rows == b.rows && a.cols == b.cols) return {};
  return refuse(name, " is ", a.rows, "x", a.cols, ", ", other, " is ", b.rows, "x", b.cols);
}

Result<> Routine::run_declared(Operands operands, bool idle,
                               FunctionRef<Result<>(Work&)> body) const {
  return enqueue(operands, [&](Launch& launch) -> Result<> {
    if (idle) return {};
    Work work(launch, type, alpha.coefficient, beta.coefficient);
    return body(work);
  });
}

Result<> Routine::run_with_scalars(std::span<const Operand> operands, bool idle,
                                   FunctionRef<Result<>(Work&)> body) const {
  BELAY_TRY(alpha.check(*this, "alpha"));
  BELAY_TRY(beta.check(*this, "beta"));
  Operand all[kMostOperands + 2] = {reads("alpha", alpha.region), reads("beta", beta.region)};
  std::ranges::copy(operands, all + 2);
  return run_declared({all, operands.size() + 2}, idle, body);
}

}  // namespace belay::detail
