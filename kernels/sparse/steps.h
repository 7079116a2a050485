// Work on a matrix's structure is made of steps: small functions of one position, applied to many
// positions in any order. The device and the simulator run the same functions.
//
//   for_each({.count = pattern.slots(), .step = ClearPadding{pattern, values}}, stream);
#pragma once

#include <variant>

#include "belay/kernels/sparse/check_steps.h"
#include "belay/kernels/sparse/convert_steps.h"
#include "belay/kernels/sparse/order_steps.h"
#include "belay/kernels/sparse/row_steps.h"
#include "belay/kernels/sparse/spgemm_steps.h"
#include "belay/kernels/sparse/vendor_steps.h"
#include "belay/sys/cudart.h"
#include "belay/sys/table.h"

namespace belay::kernels::sparse {

using Step = std::variant<CheckOffset, CheckCells, HashCells, MakeZeroBased, ClearPadding,
                          CountUpdate, MakeKey, FindRepeat, MarkLeader, FindRowStart, CompressRow,
                          UnpackKey, MeasureSlice, CopyIndex, PlaceEntry, SiftDense, Scatter,
                          SurveyRow, MeasureBand, CheckPivot, CountTerms, ListTerm, ListRun,
                          SumTerms, RedirectPadding, FindPositive, ApplySum>;

struct ForEachArgs {
  Index count;  // At least 1.
  Step step;
};

sys::Status for_each(const ForEachArgs& args, sys::cudaStream_t stream);

}  // namespace belay::kernels::sparse
