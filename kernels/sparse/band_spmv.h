// One vector times a large matrix whose entries lie near the diagonal. Memory traffic limits that
// product, so this reads 16-bit indices.
#pragma once

#include "belay/kernels/sparse/spmm.h"

namespace belay::kernels::sparse {

struct Band {
  const std::int16_t* distances = nullptr;  // Each entry's column less its row.
  IndexArray starts = {};                   // Of each row's distances, which rows may share.
};

// Computes the short rows of `product`, which has one column and one matrix.
struct BandSpmvArgs {
  SpmmArgs product;
  Band band;
};

sys::Status band_spmv(const BandSpmvArgs& args, sys::cudaStream_t stream);

}  // namespace belay::kernels::sparse
