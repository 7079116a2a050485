#include "belay/safe/core/passage.h"

#include <new>

#include "belay/safe/core/context_state.h"

namespace belay::detail {
namespace {

bool in_place(const Operand& a, const Operand& b) {
  const Region& x = a.region;
  const Region& y = b.region;
  return (a.in_place || b.in_place) && x.data == y.data && x.element_size == y.element_size &&
         x.rows == y.rows && x.cols == y.cols && (x.rows == 1 || x.row_step() == y.row_step()) &&
         (x.cols == 1 || x.col_step() == y.col_step());
}

// Why an operand that has a slot cannot be used.
[[gnu::cold, gnu::noinline]] Error objection(const Call& call, const ContextState& context,
                                             const Operand& operand) {
  const auto& [slot, generation] = operand.region.stamp;
  if (slot->generation != generation) {
    return call.fail(ErrorCode::kExpired, operand.name,
                     " has outlived its buffer, scope or context");
  }
  if (slot->context != &context) {
    return call.fail(ErrorCode::kWrongContext, operand.name,
                     " belongs to another context than the stream");
  }
  return call.fail(ErrorCode::kBusy, operand.name, " is held by a HostAccess");
}

}  // namespace

[[gnu::always_inline]] inline bool Passage::resolve(Operands operands) {
  if (operands.size() >= kMostTouches) [[unlikely]] {
    return refuse(call_.refuse("more than ", kMostTouches - 1, " operands"));
  }
  std::size_t count = 0;
  bool exact = context().needs_ordering();
  for (const Operand& operand : operands) {
    const auto& [slot, generation] = operand.region.stamp;
    if (!slot) continue;
    if (slot->generation != generation || slot->context != &context() ||
        slot->allocation->host_holds > 0) [[unlikely]] {
      return refuse(objection(call_, context(), operand));
    }
    if (operand.region.empty()) [[unlikely]] {
      continue;
    }
    exact |= !slot->allocation->pooled;
    for (std::size_t i = 0; i < count; ++i) exact |= touches_[i].allocation == slot->allocation;
    touches_[count++].allocation = slot->allocation;
  }
  count_ = count;
  exact_ = exact;
  return !exact || measure(operands);
}

bool Passage::measure(Operands operands) {
  const Operand* sources[kMostTouches];
  std::size_t count = 0;
  for (const Operand& operand : operands) {
    if (!operand.region.stamp.slot || operand.region.empty()) continue;
    // Made in place: copying a value just written field by field stalls the processor.
    Touch& touch = touches_[count];
    new (&touch.access) Access{footprint_of(operand.region), operand.written};
    for (std::size_t i = 0; i < count; ++i) {
      if (touches_[i].allocation == touch.allocation &&
          touches_[i].access.conflicts_with(touch.access) && !in_place(*sources[i], operand) &&
          !(sources[i]->compared && operand.compared)) [[unlikely]] {
        return refuse(call_.fail(ErrorCode::kOverlap, operand.name, " shares an element with ",
                                 sources[i]->name));
      }
    }
    sources[count++] = &operand;
  }
  return true;
}

[[gnu::hot]] bool Passage::open(const Stream& stream, Operands operands, Capturing capturing) {
  ContextState* const context = Internals::state(stream).get();
  if (!context) [[unlikely]] {
    refused_ = call_.fail(ErrorCode::kExpired, "the stream was moved from");
    return false;
  }
  if (!visit_.begin(*context, Purpose::kWork)) [[unlikely]] {
    return false;
  }
  Lane& lane = Internals::lane(stream);
  launch_.context_ = context;
  launch_.lane_ = &lane;
  launch_.capture_ = nullptr;
  launch_.stream_ = lane.native();
  launch_.own_attachments_ = &lane.attachments;
  if (!resolve(operands)) [[unlikely]] {
    return false;
  }

  if (!context->captures.empty() || lane.adopted()) [[unlikely]] {
    if (!open_beside_captures(capturing)) return false;
    if (launch_.capture_) return true;
  }
  if (context->needs_ordering()) {
    if (const Result<> ordered = context->order(lane, {touches_, count_}); !ordered) [[unlikely]] {
      return refuse(ordered.error());
    }
  }
  return pending_ = true;
}

bool Passage::open_beside_captures(Capturing capturing) {
  if (capturing == kNeverCaptured) {
    const Result<> allowed = context().refuse_if_captured(lane());
    return allowed || refuse(allowed.error());
  }
  const Result<Capture*> found = context().capture_for(lane());
  if (!found) return refuse(found.error());
  Capture* const capture = *found;
  if (!capture) return true;

  const std::span<const Touch> touches(touches_, count_);
  for (const Touch& touch : touches) {
    if (touch.allocation->memory == Memory::kLent) {
      return refuse(Error(ErrorCode::kNotCapturable,
                          "a graph would outlive lent memory; use a PinnedBuffer"));
    }
  }
  for (const Touch& touch : touches) capture->add(touch);
  launch_.capture_ = capture;
  launch_.stream_ = capture->lane->native();
  launch_.own_attachments_ = &capture->lane->attachments;
  return true;
}

bool Passage::refuse(const Error& error) {
  refused_ = visit_.blame(error);
  return false;
}

Error Passage::refusal() const { return refused_ ? visit_.refusal() : refused_.error(); }

[[gnu::always_inline]] inline void Passage::record() {
  if (!pending_) return;
  if (!exact_ && context().needs_ordering()) [[unlikely]] {  // The body made a second stream.
    for (Touch& touch : std::span(touches_, count_))
      touch.access = touch.allocation->everything(true);
  }
  context().record(lane(), {touches_, count_});
}

void Passage::commit() {
  record();
  pending_ = false;
}

[[gnu::hot]] Passage::~Passage() { record(); }

}  // namespace belay::detail
