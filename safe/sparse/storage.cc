#include "belay/safe/sparse/storage.h"

#include "belay/safe/transfer/copy.h"

namespace belay::detail::sparse {
namespace {

constexpr Index kLargestExtent = UINT32_MAX;
constexpr Index kLargestGroup = 65536;

Result<> check_group(const Call& call, const char* name, Index size) {
  if (size >= 1 && size <= kLargestGroup) return {};
  return call.refuse(name, " is ", size, ", outside 1 to ", kLargestGroup);
}

Result<> allocate_values(Builder& builder, Storage& storage, Fill fill) {
  const Index cell_bytes = storage.pattern.block * storage.pattern.block * size_of(storage.type);
  BELAY_TRY(storage.values,
            builder.allocate(storage.pattern.cells * storage.batch, cell_bytes, fill));
  BELAY_TRY(storage.updates, builder.allocate(1, sizeof(Tally)));
  return {};
}

Result<> check_value_count(const Call& call, const Storage& storage, const AnyArray& values,
                           Index batch) {
  const Index needed = capped_product({storage.pattern.slots(), batch});
  if (values.region.rows == needed) return {};
  return call.refuse("values has ", values.region.rows, " elements, the matrix takes ", needed);
}

// One operation, so that no other thread's product sees the values half prepared.
Result<> write_values(const Operation& op, Storage& storage, const AnyArray& from) {
  const Region to = storage.values->region(size_of(storage.type));
  return op.enqueue(
      {reads("values", from.region), writes("the matrix's values", to),
       reads("the matrix", storage.offsets->region()),
       reads("the matrix", storage.indices->region()),
       writes("the matrix", storage.updates->region())},
      [&](Launch& launch) -> Result<> {
        BELAY_TRY(copy_in(op, from, storage.values));
        if (storage.has_padding) {
          BELAY_TRY(run(launch, to.rows, ClearPadding{storage.pattern, storage.value_array()}));
        }
        return storage.note_update(launch);
      });
}

}  // namespace

Result<> Storage::note_update(Launch& launch) {
  ++host_updates;
  updated_by_graph |= launch.capturing();
  if (!copied && !launch.capturing()) return {};
  return run(launch, 1, CountUpdate{updates->data<Tally>()});
}

Index AnyInput::rows() const {
  return transposed ? summarize(storage).cols : summarize(storage).rows;
}
Index AnyInput::cols() const {
  return transposed ? summarize(storage).rows : summarize(storage).cols;
}

Summary summarize(const StoragePtr& storage) {
  if (!storage) return {};
  const Pattern& pattern = storage->pattern;
  const int index_bytes = index_size(pattern.indices.wide);
  return {
      .rows = pattern.rows,
      .cols = pattern.cols,
      .batch = storage->batch,
      .spec = {pattern.format, pattern.block,
               pattern.column_major_blocks ? Order::kColumnMajor : Order::kRowMajor, pattern.slice},
      .offsets = storage->offsets->region(index_bytes),
      .indices = storage->indices->region(index_bytes),
      .values = storage->values->region(size_of(storage->type))};
}

Result<Pattern> empty_pattern(const Call& call, Types types, Index rows, Index cols,
                              const FormatSpec& spec) {
  if (rows < 0 || cols < 0) return call.refuse("the shape is ", rows, "x", cols, ", below 0");
  if (!types.wide_indices && needs_wide_indices(std::max(rows, cols))) {
    return call.refuse("a shape of ", rows, "x", cols, " needs 64-bit indices");
  }
  if (std::max(rows, cols) > kLargestExtent) {
    return call.fail(ErrorCode::kNotSupported, "the shape is ", rows, "x", cols,
                     ", the limit for each side is ", kLargestExtent);
  }
  if (spec.format > Format::kSlicedEll) return call.refuse("there is no format ", int(spec.format));
  Pattern pattern{.format = spec.format, .rows = rows, .cols = cols};
  if (spec.format == Format::kBsr || spec.format == Format::kBlockedEll) {
    BELAY_TRY(check_group(call, "block_size", pattern.block = spec.block_size));
  } else if (spec.format == Format::kSlicedEll) {
    BELAY_TRY(check_group(call, "slice_size", pattern.slice = spec.slice_size));
  }
  pattern.column_major_blocks =
      spec.format == Format::kBsr && spec.block_order == Order::kColumnMajor;
  return pattern;
}

Result<StoragePtr> allocate_storage(Builder& builder, Types types, const Pattern& pattern,
                                    Fill fill) {
  if (!types.wide_indices && needs_wide_indices(pattern.cells)) {
    return builder.op.refuse(pattern.cells, " entries need 64-bit indices");
  }
  auto storage = std::make_shared<Storage>(Storage{.pattern = pattern, .type = types.value});
  BELAY_TRY(const auto offsets,
            builder.allocate_indices(pattern.offset_count(), types.wide_indices));
  BELAY_TRY(const auto indices, builder.allocate_indices(pattern.cells, types.wide_indices));
  storage->offsets = offsets.array;
  storage->indices = indices.array;
  storage->pattern.offsets = offsets.view;
  storage->pattern.indices = indices.view;
  storage->has_padding = !pattern.whole_blocks();
  BELAY_TRY(allocate_values(builder, *storage, fill));
  return storage;
}

Result<> check_alive(const Call& call, const char* name, const void* state) {
  if (state != nullptr) return {};
  return call.moved_from(name);
}

Result<> check_single(const Call& call, const char* name, const StoragePtr& storage) {
  BELAY_TRY(check_alive(call, name, storage.get()));
  if (storage->batch == 1) return {};
  return call.refuse(name, " has ", storage->batch, " sets of values, this call takes one");
}

void read_matrix(Builder& builder, const char* name, const Storage& storage) {
  for (const Array& array : {storage.offsets, storage.indices, storage.values}) {
    builder.input(reads(name, array->region()));
  }
}

Result<Held<Keys>> sorted_keys(Builder& builder, const Pattern& pattern, bool transpose,
                               Index block, Builder::SortBy by, const IndexArray& payloads) {
  const Position shape = Position{pattern.rows, pattern.cols}.transposed_if(transpose);
  BELAY_TRY(auto keys, builder.allocate_keys(pattern.slots(), ceil_div(shape.row, block),
                                             ceil_div(shape.col, block), payloads.wide));
  BELAY_TRY(builder.run(pattern.slots(), MakeKey{pattern, transpose, block, keys.view, payloads}));
  BELAY_TRY(builder.sort(keys, by));
  return keys;
}

Result<> copy_in(const Operation& op, const AnyArray& from, const Array& to) {
  if (from.region.empty()) return {};
  CopySide source(VectorView<std::byte>(from.region));
  source.memory = from.memory;
  const CopySide target(VectorView<std::byte>(to->region(from.region.element_size)));
  const Result<> copied = copy(op.stream(), source, target);
  return copied ? copied : op.blame(copied.error());
}

Result<> update_values(StreamArg stream, const StoragePtr& a, const AnyArray& values) {
  Builder builder(stream, "update_values");
  BELAY_TRY(check_alive(builder.op, "the matrix", a.get()));
  BELAY_TRY(check_value_count(builder.op, *a, values, a->batch));
  if (values.memory != Memory::kHost) return write_values(builder.op, *a, values);
  BELAY_TRY(const Array uploaded, builder.allocate(values.region.rows, size_of(a->type)));
  BELAY_TRY(copy_in(builder.op, values, uploaded));
  return write_values(builder.op, *a, {uploaded->region(size_of(a->type))});
}

Result<StoragePtr> with_values(StreamArg stream, const StoragePtr& a, const AnyArray& values,
                               Index batch) {
  Builder builder(stream, "with_values");
  BELAY_TRY(check_alive(builder.op, "the matrix", a.get()));
  if (batch < 1) return builder.op.refuse("the batch is ", batch, ", below 1");
  BELAY_TRY(check_value_count(builder.op, *a, values, batch));
  auto storage = std::make_shared<Storage>(
      Storage{a->pattern, a->ordered, a->has_padding, a->type, batch, a->offsets, a->indices});
  builder.input(reads("the matrix", a->offsets->region()));
  builder.input(reads("the matrix", a->indices->region()));
  BELAY_TRY(allocate_values(builder, *storage, Fill::kNothing));
  BELAY_TRY(copy_in(builder.op, values, storage->values));
  BELAY_TRY(builder.run(a->has_padding ? values.region.rows : 0,
                        ClearPadding{a->pattern, storage->value_array()}));
  return storage;
}

}  // namespace belay::detail::sparse
