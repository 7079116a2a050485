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

// A dense matrix's nonzeros, set aside piece by piece. A piece is a stretch of one row.
struct Sifted {
  static constexpr Index kPiece = 32;

  BELAY_HOST_DEVICE Index per_row() const { return (cols + kPiece - 1) / kPiece; }

  // Where a piece's nonzeros start in `values`, which has room for every element.
  BELAY_HOST_DEVICE Index first_value(Position piece) const {
    return piece.row * cols + piece.col * kPiece;
  }

  Index cols;
  Index* counts = nullptr;         // Of each piece's nonzeros. Zeros at first.
  std::uint32_t* masks = nullptr;  // Of their columns, for the pieces that have any.
  ValueArray values = {};
};

// For each piece. No other step reads the dense matrix, which may change while the host waits.
struct SiftPiece {
  static constexpr Index kPiece = Sifted::kPiece;

  BELAY_HOST_DEVICE void operator()(Index i) const {
    const Index per_row = sifted.per_row();
    const Position piece = dense.col_stride == 1 ? Position{i / per_row, i % per_row}
                                                 : Position{i % dense.rows, i / dense.rows};
    if (is_blank(piece)) return;
    const ValueArray from{dense.data, sifted.values.type};
    const Index first = piece.col * kPiece;
    Index count = 0;
    std::uint32_t mask = 0;
    for (Index col = first; col < dense.cols && col < first + kPiece; ++col) {
      const Number value = from[piece.row * dense.row_stride + col * dense.col_stride];
      if (value.is_zero()) continue;
      sifted.values.set(sifted.first_value(piece) + count++, value);
      mask |= 1U << (col - first);
    }
    if (count == 0) return;
    sifted.counts[piece.row * per_row + piece.col] = count;
    sifted.masks[piece.row * per_row + piece.col] = mask;
  }

  // A quick test in wide loads, which most pieces of a sparse matrix pass.
  BELAY_HOST_DEVICE bool is_blank(Position piece) const {
    struct alignas(16) Words {
      Tally low;
      Tally high;
    };
    if (dense.col_stride != 1 || (piece.col + 1) * kPiece > dense.cols) return false;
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
  int element_size;
  Sifted sifted;
};

// For each piece, once the counts have been replaced by their running sum.
struct PlacePiece {
  BELAY_HOST_DEVICE void operator()(Index i) const {
    const Position piece{i / sifted.per_row(), i % sifted.per_row()};
    const Index start = sifted.counts[i];
    if (piece.col == 0) csr.offsets.set(piece.row, start);
    if (i == 0) csr.offsets.set(csr.rows, csr.cells);
    for (Index k = start, bit = 0; k < sifted.counts[i + 1]; ++k, ++bit) {
      while ((sifted.masks[i] >> bit & 1) == 0) ++bit;
      csr.indices.set(k, piece.col * Sifted::kPiece + bit);
      values.set(k, sifted.values[sifted.first_value(piece) + k - start]);
    }
  }

  Sifted sifted;
  Pattern csr;
  ValueArray values;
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
