// Passes for cuBLAS, cuBLASLt or cuSPARSE, according to the soname that it is linked with. It has
// little but a version, which a variable such as FAKE_CUBLAS=13.1.0 sets.
#include <array>
#include <cstdio>
#include <cstdlib>

namespace {

int property(const char* variable, int which, int* value) {
  std::array<int, 3> parts{};
  const char* text = std::getenv(variable);
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion)
  if (!text || std::sscanf(text, "%d.%d.%d", &parts[0], &parts[1], &parts[2]) != 3) return 1;
  *value = parts.at(which);
  return 0;
}

}  // namespace

extern "C" {

#if defined(FAKE_cublas)
int cublasGetProperty(int which, int* value) { return property("FAKE_CUBLAS", which, value); }

// The old API's function has the documented name, and must never be the one called.
int cublasSscal() { return 1001; }
int cublasSscal_v2() { return 1002; }
#elif defined(FAKE_cublasLt)
int cublasLtGetProperty(int which, int* value) { return property("FAKE_CUBLASLT", which, value); }
#else
int cusparseGetProperty(int which, int* value) { return property("FAKE_CUSPARSE", which, value); }
#endif
}
