// The steps that write a matrix in another format.
#pragma once

#include "belay/kernels/dense/operands.h"
#include "belay/kernels/sparse/order_steps.h"

namespace belay::kernels::sparse {

// For each slice of an ELL matrix and one more: the cells it needs, to be summed into offsets.
// `starts` counts the cells before each line, padding aside.
struct MeasureSlice {
  BELAY_HOST_DEVICE void operator()(Index slice) const {
    Index length = 0;
    for (Index line = slice * height; line < lines && line < (slice + 1) * height; ++line) {
      length = std::max(length, starts[line + 1] - starts[line]);
    }
    sizes[slice] = length * height;
    raise_to(*longest, length);
  }

  IndexArray starts;
  Index lines;
  Index height;
  Index* sizes;
  Tally* longest;
};

// For each element.
struct CopyIndex {
  BELAY_HOST_DEVICE void operator()(Index k) const { to.set(k, from[k]); }

  IndexArray from;
  IndexArray to;
};

// For each key, sorted by the target's cells. Entries at one position are summed in their order.
// The target's values start as zeros, its indices as padding.
struct PlaceEntry {
  BELAY_HOST_DEVICE void operator()(Index k) const {
    const Position key = keys.position(k);
    if (key.is_padding() || (target.block == 1 && keys.follows(k))) return;
    const Index packed = ranks.or_identity(k + 1) - 1;
    const Index cell = target.padded() ? target.cell_at(key.row, packed - starts[key.row]) : packed;
    if (keys.leads(k)) {
      target.indices.set(cell, key.col);
      if (target.format == Format::kCoo) target.offsets.set(cell, key.row);
    }
    Number sum = from[keys.payloads[k]];
    if (target.block == 1) {
      while (keys.follows(++k)) sum += from[keys.payloads[k]];
      return to.set(cell, sum);
    }
    const Position at = source.locate(keys.payloads[k]).transposed_if(transpose);
    to.set(target.slot_at(cell, {at.row % target.block, at.col % target.block}), sum);
  }

  Keys keys;
  IndexArray ranks;  // Absent if no position repeats.
  IndexArray starts;
  Pattern source;
  bool transpose;
  ValueArray from;
  Pattern target;
  ValueArray to;
};

// For each piece of a row of a dense matrix: counts its nonzeros into `starts`, which begins as
// zeros, or, once those are summed and `csr` has arrays, writes them out.
struct SiftDense {
  static constexpr Index kPiece = 32;

  BELAY_HOST_DEVICE static Index pieces_in(Index cols) { return (cols + kPiece - 1) / kPiece; }

  BELAY_HOST_DEVICE void operator()(Index i) const {
    const Index pieces = pieces_in(csr.cols);
    const Position piece = dense.col_stride == 1 ? Position{i / pieces, i % pieces}
                                                 : Position{i % csr.rows, i / csr.rows};
    Index& start = starts[piece.row * pieces + piece.col];
    const bool writing = csr.offsets.data != nullptr;
    if (writing && piece.col == 0) csr.offsets.set(piece.row, start);
    if (writing && i == 0) csr.offsets.set(csr.rows, csr.cells);
    if (writing ? start == (&start)[1] : is_blank(piece)) return;
    const ValueArray from{dense.data, values.type};
    Index k = writing ? start : 0;
    for (Index col = piece.col * kPiece; col < csr.cols && col < (piece.col + 1) * kPiece; ++col) {
      const Number value = from[piece.row * dense.row_stride + col * dense.col_stride];
      if (value.is_zero()) continue;
      if (writing) {
        csr.indices.set(k, col);
        values.set(k, value);
      }
      ++k;
    }
    if (!writing) start = k;
  }

  // A quick test in wide loads, which most pieces of a sparse matrix pass.
  BELAY_HOST_DEVICE bool is_blank(Position piece) const {
    struct alignas(16) Words {
      Tally low;
      Tally high;
    };
    if (dense.col_stride != 1 || (piece.col + 1) * kPiece > csr.cols) return false;
    const auto* first = dense.at<std::byte>(0, 0) +
                        (piece.row * dense.row_stride + piece.col * kPiece) * element_size;
    if (reinterpret_cast<std::uintptr_t>(first) % sizeof(Words) != 0) return false;
    Tally bits = 0;
    for (std::size_t done = 0; done < std::size_t(kPiece * element_size); done += sizeof(Words)) {
      const Words words = *reinterpret_cast<const Words*>(first + done);
      bits |= words.low | words.high;
    }
    return bits == 0;
  }

  Strided dense;
  Index* starts;
  Pattern csr;
  ValueArray values;
  int element_size;
};

// For each slot.
struct Scatter {
  using Memo = Cursor;

  BELAY_HOST_DEVICE void operator()(Index slot, Cursor& cursor) const {
    const Position at = pattern.locate(slot, cursor);
    if (at.is_padding()) return;
    const ValueArray to{dense.data, values.type};
    to.set(at.row * dense.row_stride + at.col * dense.col_stride, values[slot]);
  }

  Pattern pattern;
  ValueArray values;
  Strided dense;
};

}  // namespace belay::kernels::sparse
