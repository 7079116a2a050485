// Prints the driver, the devices and the libraries that belay would use, tries each device, and
// explains what is wrong if something is. The exit status is 1 then.
#include <iostream>
#include <string>
#include <vector>

#include "belay/safe/belay.h"
#include "belay/sys/cublas.h"
#include "belay/sys/cublaslt.h"
#include "belay/sys/cudart.h"
#include "belay/sys/cusparse.h"
#include "belay/sys/library.h"
#include "belay_toolkit.h"

namespace belay {
namespace {

std::string release(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

const char* advice(const Error& error) {
  switch (error.vendor_status().raw()) {
    case sys::cudaErrorInsufficientDriver:
      return "Install NVIDIA's driver for this build's CUDA major version, and give a container "
             "the GPU. Until then, only the simulator runs.";
    case sys::cudaErrorStubLibrary:
      return "A stub libcuda.so was loaded. Take the toolkit's stubs folder off the library path.";
    case sys::cudaErrorSystemDriverMismatch:
      return "The kernel module and libcuda.so are of different drivers. Reboot after an upgrade.";
    case sys::cudaErrorNoKernelImageForDevice:
    case sys::cudaErrorUnsupportedPtxVersion:
      return "Add this device's sm_NN to the build flag --@belay//:cuda_archs.";
    default:
      break;
  }
  switch (error.code()) {
    case ErrorCode::kNoDevice:
      return "Check nvidia-smi and CUDA_VISIBLE_DEVICES, and that a container was given the GPU.";
    case ErrorCode::kMissingLibrary:
      return "Install it, or name its file in a variable such as BELAY_CUBLAS_LIBRARY.";
    case ErrorCode::kVersionMismatch:
      return "Use the libraries of one toolkit. Look at LD_LIBRARY_PATH and LD_PRELOAD.";
    case ErrorCode::kOutOfMemory:
      return "Another process holds the device's memory.";
    default:
      return "Run with BELAY_TRACE=1 to see each vendor call.";
  }
}

// Whether it is healthy.
bool report(const std::string& subject, const Result<std::string>& finding) {
  std::cout << subject << ": " << (finding ? *finding : finding.error().message()) << '\n';
  if (!finding) std::cout << "  " << advice(finding.error()) << '\n';
  return finding.ok();
}

std::string describe_driver() {
  int version = 0;
  const bool found = sys::cudaDriverGetVersion(&version).ok() && version > 0;
  return found ? "supports CUDA " + release(version) : "none";
}

Result<std::string> describe(const sys::Library& library) {
  const auto path = sys::library_path(library);
  BELAY_TRY(path.status);
  const auto [status, v] = sys::library_version(library);
  BELAY_TRY(status);
  return std::to_string(v.major) + "." + std::to_string(v.minor) + "." + std::to_string(v.patch) +
         " from " + path.value;
}

// Runs a kernel of belay's and a call of cuBLAS.
Result<std::string> try_device(int ordinal) {
  BELAY_TRY(const auto context, Context::create({.device = ordinal}));
  BELAY_TRY(const auto stream, context.create_stream());
  BELAY_TRY(auto x, to_device(stream, std::vector<float>{1, 2}));
  BELAY_TRY(auto y, to_device(stream, reversed(x)));
  BELAY_TRY(blas::swap(stream, x, y));
  BELAY_TRY(const auto back, to_host(stream, x));
  if (back != std::vector<float>{2, 1}) return Error(ErrorCode::kVendorFailure, "wrong results");
  const DeviceInfo& device = context.device();
  return device.name + ", sm_" + std::to_string(device.compute_capability) + ", " +
         std::to_string(device.memory_bytes >> 20) + " MiB, works";
}

bool report_devices() {
  int count = 0;
  if (const Result<> counted = sys::cudaGetDeviceCount(&count); !counted) {
    return report("devices", counted.error());
  }
  bool healthy = true;
  for (int i = 0; i < count; ++i) healthy &= report("device " + std::to_string(i), try_device(i));
  return healthy;
}

}  // namespace
}  // namespace belay

int main() {
  using namespace belay;
  std::cout << "built with: CUDA " << release(BELAY_TOOLKIT_VERSION) << '\n';
  bool healthy = report("runtime", describe(sys::kCudart));
  healthy &= report("cuBLAS", describe(sys::kCublas));
  healthy &= report("cuBLASLt", describe(sys::kCublaslt));
  healthy &= report("cuSPARSE", describe(sys::kCusparse));
  std::cout << "driver: " << describe_driver() << '\n';
  healthy &= report_devices();
  return healthy ? 0 : 1;
}
