// Helpers for the vendor's batched solvers.
#pragma once

#include "belay/kernels/dense/operands.h"
#include "belay/sys/cudart.h"
#include "belay/sys/table.h"

namespace belay::kernels {

// addresses[i] = first + i * stride_bytes, for i below count.
struct ListAddressesArgs {
  std::byte** addresses;
  std::byte* first;
  Index stride_bytes;
  Index count;
};

sys::Status list_addresses(const ListAddressesArgs& args, sys::cudaStream_t stream);

// to[i] = from[i] brought within [1, rows], for i below count.
struct ClampPivotsArgs {
  const int* from;
  int* to;
  Index count;
  int rows;
};

sys::Status clamp_pivots(const ClampPivotsArgs& args, sys::cudaStream_t stream);

// Looks for the first zero on the diagonal of each square matrix. For the BLAS types.
struct FindZeroPivotsArgs {
  ElementType type;
  Index batch;
  Strided a;
  // If not null, the positions as LAPACK counts them, which saves reading a.
  const int* known;
  // If its data is not null, a column that gets each matrix's position, or -1.
  Strided positions;
  // If not null, lowered to the smallest matrix * a.rows + position.
  unsigned long long* earliest;
};

sys::Status find_zero_pivots(const FindZeroPivotsArgs& args, sys::cudaStream_t stream);

}  // namespace belay::kernels
