// The tensor cores take b's columns as their 16-long side and a block's rows as their 8-long side.
// They do not care which term of a sum sits in which lane, so a lane loads whatever lies together:
// a strip of each of its rows of a, and the rows of b that go with it. Nothing passes through
// shared memory until the sums are done.
#include "belay/kernels/sparse/block_spmm.h"
#include "belay/kernels/sparse/store.cuh"

namespace belay::kernels::sparse {
namespace {

constexpr int kWarps = 4;
constexpr int kQuad = 4;  // Lanes that share rows and columns, and take strips in turn.
constexpr int kQuads = kWarp / kQuad;       // Each has a row of every tile, and some columns.
[[maybe_unused]] constexpr int kWords = 4;  // In a strip. Code for older chips has no use for it.
constexpr int kTiles = 4;
constexpr int kRows = kTiles * kQuads;  // Of one warp's part of a block.

template <class T>
constexpr int kStrip = strip_length(sizeof(T));
template <class T>
constexpr int kPerQuad = most_per_lane(sizeof(T));

// Elements as the tensor cores take them: 16-bit ones in pairs.
template <class T>
using Word = std::conditional_t<std::same_as<T, double>, double, unsigned>;
template <class T, int kCount = kStrip<T>>
using Words = Pack<Word<T>, kCount * sizeof(T) / sizeof(Word<T>)>;

// A warp takes one part of a line's rows and one panel of b's columns.
struct Shape {
  unsigned parts = 1;
  unsigned panels = 1;      // That neighbouring warps take. Further ones are counted by blockIdx.y.
  int split_log = 0;        // Of how many warps share the work, taking strips in turn.
  unsigned blocks = 0;      // Of threads. A smaller grid takes them in turn.
  bool aligned = false;     // Whether a strip's elements in a column of b can be loaded together.
  bool by_columns = false;  // Whether c is given transposed, to be written along its rows.
};

// The first that this lane takes if all of a block's warps share the work.
[[maybe_unused]] __device__ inline unsigned own_strip() {
  return threadIdx.x / kWarp * kQuad + threadIdx.x % kQuad;
}

template <class T, int kCount = kStrip<T>>
__device__ Words<T, kCount> load_words(const T* first) {
  return same_bits<Words<T, kCount>>(load_aligned<kCount>(first));
}

// What a lane loads for one strip: that of each tile of a, and b's rows or columns for it.
template <class T, bool kByRows>
struct Loaded {
  // The strip of b's column `j`.
  __device__ Words<T> column(int j) const {
    Words<T> strip;
#pragma unroll
    for (int w = 0; w < kWords; ++w) {
      if constexpr (!kByRows) {
        strip.at[w] = b[j].at[w];
      } else if constexpr (sizeof(T) == 2) {
        strip.at[w] =
            __byte_perm(b[2 * w].at[j / 2], b[2 * w + 1].at[j / 2], j % 2 ? 0x7632 : 0x5410);
      } else {
        strip.at[w] = b[w].at[j];
      }
    }
    return strip;
  }

  Words<T> a[kTiles];
  Words<T, kByRows ? kPerQuad<T> : kStrip<T>> b[kByRows ? kStrip<T> : kPerQuad<T>];
};

// Requires `strips` to hold zeros.
template <class T, bool kByRows, class Strips>
__device__ void load_strips(const Strided& b, bool aligned, Index row, int col, Strips& strips) {
  const T* first = b.at<T>(row, col, blockIdx.z);
  if constexpr (kByRows) {
#pragma unroll
    for (int k = 0; k < kStrip<T>; ++k, first += b.row_stride) {
      strips[k] = load_words<T, kPerQuad<T>>(first);
    }
  } else if (aligned) {
#pragma unroll
    for (int j = 0; j < kPerQuad<T>; ++j, first += b.col_stride) {
      if (col + j < b.cols) strips[j] = load_words(first);
    }
  } else {
#pragma unroll
    for (int j = 0; j < kPerQuad<T>; ++j, first += b.col_stride) {
      const int length = col + j < b.cols ? kStrip<T> : 0;
      strips[j] = same_bits<Words<T>>(load_each<kStrip<T>>(first, b.row_stride, 0, length));
    }
  }
}

// As the tensor cores are to see them. The largest f32 values become infinite.
template <class T, class SomeWords>
__device__ SomeWords rounded(SomeWords words) {
#if __CUDA_ARCH__ >= 900
  if constexpr (std::same_as<T, float>) {
#pragma unroll
    for (unsigned& word : words.at) asm("cvt.rna.tf32.f32 %0, %0;" : "+r"(word));
  }
#endif
  return words;
}

// Adds the products of a quad's strips for two columns of b and a tile of a. The lane gets both
// columns' sums for two of the tile's rows.
template <class T, class S>
__device__ void multiply_strips(const Words<T>* b, const Words<T>& a, S* upper, S* lower) {
#if __CUDA_ARCH__ >= 900
#define BELAY_MMA(types, sum, term)                                                      \
  asm("mma.sync.aligned." types " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
      : "+" sum(upper[0]), "+" sum(lower[0]), "+" sum(upper[1]), "+" sum(lower[1])       \
      : term(b[0].at[w]), term(b[1].at[w]), term(b[0].at[w + 1]), term(b[1].at[w + 1]),  \
        term(a.at[w]), term(a.at[w + 1]))
#pragma unroll
  for (int w = 0; w < kWords; w += 2) {
    if constexpr (std::same_as<T, __half>) {
      BELAY_MMA("m16n8k16.row.col.f32.f16.f16.f32", "f", "r");
    } else if constexpr (std::same_as<T, __nv_bfloat16>) {
      BELAY_MMA("m16n8k16.row.col.f32.bf16.bf16.f32", "f", "r");
    } else if constexpr (std::same_as<T, float>) {
      BELAY_MMA("m16n8k8.row.col.f32.tf32.tf32.f32", "f", "r");
    } else {
      BELAY_MMA("m16n8k8.row.col.f64.f64.f64.f64", "d", "d");
    }
  }
#undef BELAY_MMA
#endif
}

// Adds the warp's share of a line's products, for `rows` of its rows from `first_row` on. If
// `kAhead`, one strip's loads are in flight while the one before it is multiplied.
template <class T, bool kByRows, bool kAhead, class S>
__device__ void accumulate(const BlockSpmmArgs& args, const Shape& shape, Index line, int first_row,
                           int rows, int col, S (&sums)[2 * kTiles][kPerQuad<T>]) {
  const Pattern& a = args.blocks;
  const int block = int(a.block);
  const bool ell = a.format == Format::kBlockedEll;
  const Index first_cell = ell ? line * a.width : a.offsets.raw(line);
  const auto cells = unsigned(ell ? a.width : a.offsets.raw(line + 1) - first_cell);
  const Index row_pitch = ell ? a.width * block : block;
  const Index cell_pitch = ell ? block : a.block * block;
  const int quad = threadIdx.x % kWarp / kQuad;
  const T* values = static_cast<const T*>(args.product.values) +
                    blockIdx.z * args.product.values_batch_stride + first_cell * block * block +
                    (first_row + quad) * row_pitch;

  const unsigned per_cell = block / kStrip<T>;
  const auto index_of = [&](unsigned strip) {
    return strip < cells * per_cell ? int(*a.indices.low_word(first_cell + strip / per_cell)) : -1;
  };
  const unsigned step = kQuad << shape.split_log;
  unsigned strip = own_strip() & (step - 1);
  int index = index_of(strip);
  const auto load_next = [&] {
    const int own = index;
    const int within = strip % per_cell * kStrip<T>;
    const T* from = values + strip / per_cell * cell_pitch + within;
    index = index_of(strip += step);
    Loaded<T, kByRows> loaded{};
    if (own == kPadding) return loaded;
#pragma unroll
    for (int tile = 0; tile < kTiles; ++tile, from += kQuads * row_pitch) {
      if (tile * kQuads + quad < rows) loaded.a[tile] = load_words(from);
    }
    if (col < args.product.b.cols) {
      load_strips<T, kByRows>(args.product.b, shape.aligned, Index(own) * block + within, col,
                              loaded.b);
    }
    return loaded;
  };
  const auto multiply = [&](const Loaded<T, kByRows>& loaded) {
    Words<T> of_b[kPerQuad<T>];
#pragma unroll
    for (int j = 0; j < kPerQuad<T>; ++j) of_b[j] = rounded<T>(loaded.column(j));
#pragma unroll
    for (int tile = 0; tile < kTiles; ++tile) {
      if (tile * kQuads >= rows) break;
#pragma unroll
      for (int j = 0; j < kPerQuad<T>; j += 2) {
        multiply_strips<T>(of_b + j, rounded<T>(loaded.a[tile]), sums[2 * tile] + j,
                           sums[2 * tile + 1] + j);
      }
    }
  };
  const auto more = [&] { return strip / kQuad * kQuad < cells * per_cell; };
  if constexpr (kAhead) {
    auto first = load_next();
#pragma unroll 1
    while (true) {
      const bool has_second = more();
      const auto second = load_next();
      multiply(first);
      if (!has_second) break;
      const bool has_first = more();
      first = load_next();
      multiply(second);
      if (!has_first) break;
    }
  } else {
#pragma unroll 1
    while (more()) multiply(load_next());
  }
}

// Whether the first `rows` rows of b are finite in the panel that starts at `col`.
template <class T, class S, bool kByRows>
__device__ bool all_finite(const Strided& b, bool aligned, int rows, int col) {
  col += threadIdx.x % kWarp / kQuad * kPerQuad<T>;
  S probe = 0;
#pragma unroll 1
  for (int row = own_strip() * kStrip<T>; row < rows && col < b.cols;
       row += kWarps * kQuad * kStrip<T>) {
    Loaded<T, kByRows> loaded{};
    load_strips<T, kByRows>(b, aligned, row, col, loaded.b);
#pragma unroll
    for (auto& words : loaded.b) words = rounded<T>(words);
    const auto elements = same_bits<Pack<T, kStrip<T> * kPerQuad<T>>>(loaded.b);
#pragma unroll
    for (const T element : elements.at) probe += S(0) * S(element);
  }
  return __syncthreads_and(probe == 0) != 0;
}

// Adds up the sums of the warps that shared the work, and stores them.
template <class T, class S>
__device__ void finish(const SpmmArgs& product, const Shape& shape, int row, int rows, int col,
                       const S (&sums)[2 * kTiles][kPerQuad<T>]) {
  constexpr int kCols = kPerQuad<T>;
  constexpr int kPitch = (kQuads + 1) * kCols;
  __shared__ alignas(16) S finished[kWarps][kRows * kPitch];
  const int warp = threadIdx.x / kWarp;
  const int lane = threadIdx.x % kWarp;
#pragma unroll
  for (int i = 0; i < 2 * kTiles; ++i) {
    if (i / 2 * kQuads >= rows) break;
    const int own_row = i / 2 * kQuads + lane % kQuad * 2 + i % 2;
    store_aligned(&finished[warp][own_row * kPitch + lane / kQuad * kCols],
                  same_bits<Pack<S, kCols>>(sums[i]));
  }
  __syncthreads();

  const int sharers = 1 << shape.split_log;
  const int cols = min(kQuads * kCols, int(product.b.cols) - col);
  const int length = shape.by_columns ? rows : cols;
  const int per_line = ceil_div(length, kCols);
  const int count = rows == 0 ? 0 : (shape.by_columns ? cols : rows) * per_line;
#pragma unroll 1
  for (int k = threadIdx.x & (sharers * kWarp - 1); k < count; k += sharers * kWarp) {
    const int line = k / per_line;
    const int first = k % per_line * kCols;
    S total[kCols] = {};
#pragma unroll 1
    for (int other = 0; other < sharers; ++other) {
      const S* from = finished[(warp & -sharers) + other];
      const auto part = shape.by_columns ? load_each<kCols>(from + line, kPitch, first, rows)
                                         : load_aligned<kCols>(from + line * kPitch + first);
#pragma unroll
      for (int j = 0; j < kCols; ++j) total[j] += part.at[j];
    }
    store<T>(product, (shape.by_columns ? col : row) + line,
             {(shape.by_columns ? row : col) + first, min(kCols, length - first)}, total);
  }
  __syncthreads();
}

template <class T, class S, bool kByRows, bool kAhead>
__global__ void __launch_bounds__(kWarps* kWarp, kAhead ? 2 : 3)
    multiply_blocks(const __grid_constant__ BlockSpmmArgs args, const Shape shape) {
#if __CUDA_ARCH__ >= 900
  constexpr int kPanel = kQuads * kPerQuad<T>;
  await_earlier_kernels();
  const int block = int(args.blocks.block);
  const int first_col = blockIdx.y * shape.panels * kPanel;
  if (args.only_to_mend &&
      all_finite<T, S, kByRows>(args.product.b, shape.aligned, block, first_col))
    return;
#pragma unroll 1
  for (unsigned turn = blockIdx.x; turn < shape.blocks; turn += gridDim.x) {
    const unsigned number = (turn * kWarps + threadIdx.x / kWarp) >> shape.split_log;
    const Index line = number / shape.parts / shape.panels;
    const int first_row = number % shape.parts * kRows;
    const int col = first_col + number / shape.parts % shape.panels * kPanel;
    const bool active = line * block < args.blocks.rows && col < args.product.b.cols;
    const int rows = active ? min(kRows, block - first_row) : 0;
    S sums[2 * kTiles][kPerQuad<T>] = {};
    if (active) {
      accumulate<T, kByRows, kAhead>(args, shape, line, first_row, rows,
                                     col + threadIdx.x % kWarp / kQuad * kPerQuad<T>, sums);
    }
    finish<T>(args.product, shape, int(line * block + first_row), rows, col, sums);
  }
#endif
}

template <class T, class S>
cudaError_t launch_blocks(BlockSpmmArgs args, cudaStream_t stream) {
  constexpr Index kMendingBlocks = 128;  // Few, since they mostly find nothing to do.
  const Pattern& a = args.blocks;
  const Strided& b = args.product.b;
  if (args.product.c.rows == 0) {
    cudaFuncAttributes built{};
    const cudaError_t status = cudaFuncGetAttributes(&built, multiply_blocks<T, S, true, false>);
    return status == cudaSuccess && built.ptxVersion < 90 ? cudaErrorNotSupported : status;
  }
  const Index panels = ceil_div(args.product.c.cols, kQuads * kPerQuad<T>);
  Shape shape{.parts = unsigned(ceil_div(a.block, kRows)),
              .panels = unsigned(std::min<Index>(panels, args.only_to_mend ? 1 : kWarps)),
              .aligned = b.row_stride == 1 && is_aligned(b.data) &&
                         ((b.cols > 1 ? b.col_stride : 0) | b.batch_stride) % kPerAccess<T> == 0};
  const Index warps = a.lines() * shape.parts;
  const Index strips = a.cells / a.lines() * a.block / kStrip<T>;
  // Sharing the work and loading ahead pay only while all warps run at once.
  const Index all_warps = warps * panels * args.product.batch;
  const Index resident = 2 * kWarps * multiprocessors();
  while (1 << shape.split_log < kWarps && kQuad << shape.split_log < strips &&
         2 * all_warps << shape.split_log <= resident) {
    ++shape.split_log;
  }
  shape.blocks = ceil_div(warps * shape.panels << shape.split_log, kWarps);
  shape.by_columns = args.product.c.col_stride != 1;
  if (shape.by_columns) args.product.c = args.product.c.transposed();
  const Index groups = ceil_div(panels, shape.panels);
  const Index most = args.only_to_mend ? ceil_div(kMendingBlocks, groups) : shape.blocks;
  const Grid grid{dim3(std::min<Index>(shape.blocks, most), groups, args.product.batch),
                  kWarps * kWarp};
  const auto start = [&]<bool kAhead>() {
    return adjacent_per_lane(b, sizeof(T)) == kPerQuad<T>
               ? launch_early<multiply_blocks<T, S, true, kAhead>>(grid, stream, args, shape)
               : launch_early<multiply_blocks<T, S, false, kAhead>>(grid, stream, args, shape);
  };
  return a.block >= kRows && all_warps <= resident ? start.template operator()<sizeof(T) == 2>()
                                                   : start.template operator()<false>();
}

cudaError_t launch_block_spmm(const BlockSpmmArgs& args, cudaStream_t stream) {
  return visit_element<f16, bf16, float, double>(args.product.type, [&]<class T>() {
    return launch_blocks<Native<T>, ScalarOf<T>>(args, stream);
  });
}

}  // namespace

sys::Status block_spmm(const BlockSpmmArgs& args, sys::cudaStream_t stream) {
  return sys::through_table<&block_spmm, &launch_block_spmm>("block_spmm", args, stream);
}

}  // namespace belay::kernels::sparse
