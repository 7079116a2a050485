#include "belay/safe/sparse/schedule.h"

namespace belay::detail::sparse {
namespace {

using Use = Workspace::Use;

Index mean_length(Index entries, Index rows) { return rows > 0 ? ceil_div(entries, rows) : 0; }

// Lists the chunks too if `step` has arrays for them.
Result<Schedule> survey(Builder& builder, const RowForm& form, SurveyRow step) {
  BELAY_TRY(const Survey found, builder.collect(form.rows.count, step, &SurveyRow::survey));
  const auto long_entries = Index(found.long_entries);
  return Schedule{
      .long_row = step.long_row,
      .mean_length =
          mean_length(form.entries - long_entries, form.rows.count - Index(found.long_rows)),
      .longest_length = Index(found.longest_short_row),
      .banded = 2 * found.banded_rows > found.sampled_rows && 2 * long_entries < form.entries,
      .chunks = step.chunks,
      .chunk_count = Index(found.chunks),
      .split_rows = step.split_rows,
      .split_row_count = Index(found.split_rows),
      .partial_count = Index(found.partials)};
}

// Null if some entry is too far from the diagonal.
Result<const std::int16_t*> make_band(Builder& builder, Workspace& workspace, const RowForm& form,
                                      Index long_row) {
  MeasureBand step{form.rows, long_row, nullptr};
  BELAY_TRY(const auto stray, builder.collect(form.rows.count, step, &MeasureBand::stray));
  if (stray.found()) return nullptr;
  BELAY_TRY(step.distances, workspace.take<std::int16_t>(builder, form.entries, Use::kRead));
  BELAY_TRY(builder.run(form.rows.count, step));
  return step.distances;
}

}  // namespace

Result<RowPlan> plan_rows(Builder& builder, Workspace& workspace, const RowForm& form,
                          ElementType type, bool one_vector) {
  // A small matrix needs short chunks to fill the chip. A row is long when it would hold up its
  // neighbours.
  const Index chunk_length = std::clamp<Index>(form.entries / 8192 / 128 * 128, 128, 512);
  const Index mean = mean_length(form.entries, form.rows.count);
  const Index most_in_a_team = std::clamp<Index>(form.entries / 4096, chunk_length, 2048);
  SurveyRow step{form.rows, std::clamp<Index>(4 * mean, 64, most_in_a_team), chunk_length, nullptr};
  RowPlan plan{form.rows};
  BELAY_TRY(plan.schedule, survey(builder, form, step));

  if (plan.schedule.chunk_count > 0) {
    BELAY_TRY(step.chunks, workspace.take<Chunk>(builder, plan.schedule.chunk_count, Use::kRead));
    BELAY_TRY(step.split_rows,
              workspace.take<SplitRow>(builder, plan.schedule.split_row_count, Use::kRead));
    BELAY_TRY(plan.schedule, survey(builder, form, step));
  }

  // With one vector the indices are much of the traffic, so narrower ones pay. The room asked for
  // leaves some for the partial sums.
  const bool cached = form.entries * (size_of(type) + 4) <= builder.op.device().l2_cache_bytes / 2;
  if (one_vector && plan.schedule.banded && !cached && workspace.has_room(form.entries, 3)) {
    BELAY_TRY(plan.distances, make_band(builder, workspace, form, step.long_row));
  }
  if (one_vector && plan.distances == nullptr && form.rows.columns.wide &&
      form.entries >= kWorthALaunch && workspace.has_room(form.entries, 5)) {
    BELAY_TRY(plan.rows.columns, workspace.take_indices(builder, form.entries, false));
    BELAY_TRY(builder.run(form.entries, CopyIndex{form.rows.columns, plan.rows.columns}));
  }
  return plan;
}

}  // namespace belay::detail::sparse
