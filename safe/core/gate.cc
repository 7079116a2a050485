#include "belay/safe/core/gate.h"

#include <cstring>

#include "belay/safe/core/context_state.h"

namespace belay::detail {
namespace {

// An operation's non-empty operands, checked and turned into touches.
class Touches {
 public:
  Touches() {}

  Result<> resolve(const Call& call, const ContextState& context, Operands operands) {
    if (operands.size() >= kMost) return call.refuse("more than ", kMost - 1, " operands");
    for (const Operand& operand : operands) {
      const auto& [slot, generation] = operand.region.stamp;
      if (!slot) continue;
      if (slot->generation != generation) [[unlikely]] {
        return call.fail(ErrorCode::kExpired, operand.name,
                         " has outlived its buffer, scope or context");
      }
      if (slot->context != &context) [[unlikely]] {
        return call.fail(ErrorCode::kWrongContext, operand.name,
                         " belongs to another context than the stream");
      }
      if (slot->allocation->host_holds > 0) [[unlikely]] {
        return call.fail(ErrorCode::kBusy, operand.name, " is held by a HostAccess");
      }
      if (operand.region.empty()) continue;

      // Made in place: copying a value just written field by field stalls the processor.
      const Touch& touch = *new (touches_ + count_) Touch{
          slot->allocation, {footprint_of(operand.region), operand.written}};
      for (std::size_t i = 0; i < count_; ++i) {
        if (touches_[i].allocation == touch.allocation &&
            touches_[i].access.conflicts_with(touch.access) && !in_place(*sources_[i], operand)) {
          return call.fail(ErrorCode::kOverlap, operand.name, " shares an element with ",
                           sources_[i]->name);
        }
      }
      sources_[count_++] = &operand;
    }
    return {};
  }

  void add(const Touch& touch) { touches_[count_++] = touch; }
  std::span<const Touch> all() const { return {touches_, count_}; }

 private:
  static constexpr std::size_t kMost = 32;

  static bool in_place(const Operand& a, const Operand& b) {
    const Region& x = a.region;
    const Region& y = b.region;
    return (a.in_place || b.in_place) && x.data == y.data && x.element_size == y.element_size &&
           x.rows == y.rows && x.cols == y.cols && (x.rows == 1 || x.row_step() == y.row_step()) &&
           (x.cols == 1 || x.col_step() == y.col_step());
  }

  union {  // Left uninitialized.
    Touch touches_[kMost];
  };
  const Operand* sources_[kMost];
  std::size_t count_ = 0;
};

Result<> run_now(ContextState& context, Lane& lane, const Touches& touches, Operation::Body body) {
  Launch launch(context, lane, nullptr);
  return context.submit(lane, touches.all(), [&] { return body(launch); });
}

Result<> record(ContextState& context, Capture& capture, const Touches& touches,
                Operation::Body body) {
  for (const Touch& touch : touches.all()) {
    if (touch.allocation->memory == Memory::kLent) {
      return Error(ErrorCode::kNotCapturable,
                   "a graph would outlive lent memory; use a PinnedBuffer");
    }
  }
  for (const Touch& touch : touches.all()) capture.add(touch);
  Launch launch(context, *capture.origin, &capture);
  return body(launch);
}

}  // namespace

std::size_t new_attachment_index() {
  static std::atomic<std::size_t> next = 0;
  return next++;
}

// Making it may have started a vendor library.
void attachment_type_created() { close_contexts_at_exit(); }

Launch::Launch(ContextState& context, Lane& lane, Capture* capture)
    : context_(context),
      lane_(lane),
      capture_(capture),
      stream_((capture ? *capture->lane : lane).native()),
      own_attachments_((capture ? *capture->lane : lane).attachments) {}

const DeviceInfo& Launch::device() const { return context_.device; }
std::shared_ptr<ContextState> Launch::context() const { return context_.shared_from_this(); }
Attachments& Launch::context_attachments() { return context_.attachments; }

Result<Buffer> Launch::allocate(Index bytes, Fill fill) {
  BELAY_TRY(Buffer buffer, allocate_device(context_, lane_, bytes, fill));
  Allocation* allocation = buffer.allocation().get();
  if (capture_ && bytes > 0) capture_->add({allocation, allocation->everything(true)});
  return buffer;
}

void Launch::retain(std::shared_ptr<const void> resource) {
  if (capture_) capture_->retained.push_back(std::move(resource));
}

Result<int*> Launch::alarm(ErrorCode code, const char* message) {
  return context_.alarms.flag(context_, capture_ ? *capture_->lane : lane_, code, message);
}

const DeviceInfo& Operation::device() const { return device_of(Internals::state(stream_).get()); }

Result<> Operation::enqueue(Operands operands, Body body) const {
  return enter(stream_, *this, [&](ContextState& context) -> Result<> {
    Lane& lane = Internals::lane(stream_);
    Touches touches;
    BELAY_TRY(touches.resolve(*this, context, operands));
    if (!context.captures.empty() || lane.adopted()) [[unlikely]] {
      BELAY_TRY(Capture * capture, context.capture_for(lane));
      if (capture) return record(context, *capture, touches, body);
    }
    return run_now(context, lane, touches, body);
  });
}

Result<> Operation::enqueue_uncaptured(Operands operands, Body body, Then then) const {
  return enter(stream_, *this, [&](ContextState& context) -> Result<> {
    Lane& lane = Internals::lane(stream_);
    Touches touches;
    BELAY_TRY(context.refuse_if_captured(lane));
    BELAY_TRY(touches.resolve(*this, context, operands));
    Result<> result = run_now(context, lane, touches, body);
    if (then == Then::kMark && result) return lane.mark();
    if (then != Then::kWait) return result;

    // The work may use the caller's memory, so wait even after a failure, and after a failed wait.
    const Tick tick = lane.now();
    const Result<> waited = context.await(lane, tick);
    if (!waited) (void)context.await(lane, tick);
    return result ? waited : result;
  });
}

Result<> Operation::fetch_bytes(Operands operands, void* value, std::size_t bytes,
                                FunctionRef<Result<>(Launch&, Mailbox*)> body) const {
  Buffer cell;  // If the work fails, dropping this waits for it, which must happen unlocked.
  return enter(stream_, *this, [&](ContextState& context) -> Result<> {
    Lane& lane = Internals::lane(stream_);
    Touches touches;
    BELAY_TRY(context.refuse_if_captured(lane));
    BELAY_TRY(touches.resolve(*this, context, operands));
    if (context.fetch_cells.empty()) {
      BELAY_TRY(cell, allocate_host(context, sizeof(Mailbox)));
    } else {
      cell = std::move(context.fetch_cells.back());
      context.fetch_cells.pop_back();
    }
    touches.add({cell.allocation().get(), cell.allocation()->everything(true)});
    Mailbox* mailbox = cell.data<Mailbox>();
    mailbox->ready = 0;
    BELAY_TRY(
        run_now(context, lane, touches, [&](Launch& launch) { return body(launch, mailbox); }));
    BELAY_TRY(context.await(lane, lane.now(), &mailbox->ready));
    std::memcpy(value, mailbox->value, bytes);
    context.fetch_cells.push_back(std::move(cell));
    return {};
  });
}

Result<> Operation::await(const Operand& operand) const {
  return enter(stream_, *this, [&](ContextState& context) -> Result<> {
    Touches touches;
    BELAY_TRY(touches.resolve(*this, context, {operand}));
    for (const Touch& touch : touches.all()) {
      const auto alive = touch.allocation->shared_from_this();
      BELAY_TRY(alive->await(touch.access));
    }
    return {};
  });
}

Result<Buffer> Operation::allocate(Index count, Index element_size, Fill fill) const {
  BELAY_TRY(const Index bytes, checked_bytes(*this, count, element_size));
  return enter(stream_, *this, [&](ContextState& context) -> Result<Buffer> {
    Lane& lane = Internals::lane(stream_);
    BELAY_TRY(const Capture* capture, context.capture_for(lane));
    BELAY_TRY(Buffer buffer, allocate_device(context, lane, bytes, fill));
    if (capture && fill == Fill::kZeros && bytes > 0) {
      // Each replay starts from zeros too.
      BELAY_TRY(enqueue({writes("buffer", buffer.region())}, [&](Launch& launch) {
        return sys::cudaMemsetAsync(buffer.data(), 0, bytes, launch.stream());
      }));
    }
    return buffer;
  });
}

}  // namespace belay::detail
