// The one way in which work reaches a stream. A routine checks its shapes, then declares what it
// reads and writes:
//
//   const Operation op(stream, "axpy");
//   if (x.rows != y.rows) return op.refuse("x has ", x.rows, " elements, y has ", y.rows);
//   return op.enqueue({reads("x", x), writes("y", y)}, [&](Launch& launch) -> Result<> {
//     BELAY_TRY(auto* blas, launch.attachment<BlasHandle>());
//     return sys::cublasSaxpy_64(blas->get(), ...);
//   });
//
// The gate refuses a lost context, expired or foreign operands and overlapping outputs. It makes
// the device current, orders the work after conflicting work on other streams, and during a capture
// gives the operands to the graph. An error from the body comes back under the operation's name.
#pragma once

#include <initializer_list>
#include <memory>
#include <span>
#include <vector>

#include "belay/safe/core/buffer.h"
#include "belay/safe/core/context.h"
#include "belay/safe/core/function_ref.h"
#include "belay/safe/core/vendor_handle.h"
#include "belay/safe/core/view.h"

namespace belay::detail {

struct Capture;

struct Operand {
  // Lets an output be exactly this input, element for element.
  Operand or_in_place() const { return {name, region, written, true}; }

  const char* name;
  Region region;
  bool written;
  bool in_place = false;
};

// An empty region costs nothing, so Region{} stands for an operand that is absent.
inline Operand reads(const char* name, const Region& region) { return {name, region, false}; }
inline Operand writes(const char* name, const Region& region) { return {name, region, true}; }
Operand reads(const char* name, Viewable auto&& x) { return reads(name, region_of(x)); }
Operand writes(const char* name, Writable auto&& x) { return writes(name, region_of(x)); }

// A braced list of operands or a longer sequence of them.
struct Operands : std::span<const Operand> {
  using span::span;
  Operands(std::initializer_list<Operand> list) : span(list.begin(), list.size()) {}
};

// State that a stream or context keeps for a higher layer, found by its type.
using Attachments = std::vector<std::shared_ptr<void>>;
std::size_t new_attachment_index();
void attachment_type_created();

// What an operation's body works with. The body runs under the context's lock, so it must not wait
// for the device. It may run other operations on the same stream.
class Launch {
 public:
  Launch(ContextState& context, Lane& lane, Capture* capture);

  // The cudaStream_t to enqueue on.
  CUstream_st* stream() const { return stream_; }
  const DeviceInfo& device() const;
  std::shared_ptr<ContextState> context() const;
  bool capturing() const { return capture_ != nullptr; }

  // This stream's T, made by `static Result<T> T::create(Launch&)` on first need. Only work on this
  // stream uses it, so memory that it keeps for good need not be declared. A graph has attachments
  // of its own.
  template <class T>
  Result<T*> attachment() {
    return find<T>(own_attachments_);
  }

  // As attachment(), but one for all streams of the context. Its memory must be declared.
  template <class T>
  Result<T*> context_attachment() {
    return find<T>(context_attachments());
  }

  // Device memory for an attachment, or a temporary that the body drops before it returns. Either
  // way, work enqueued by this body may use it undeclared, and a graph keeps it alive. Zeros are
  // written once, not on each replay.
  Result<Buffer> allocate(Index bytes, Fill fill = Fill::kNothing);

  // During a capture, keeps `resource` alive as long as the graph.
  void retain(std::shared_ptr<const void> resource);

  // A flag that this body's kernels may set to 1. The next wait that depends on them then fails,
  // once, with `code` and `message`, which must be a literal.
  Result<int*> alarm(ErrorCode code, const char* message);

 private:
  template <class T>
  Result<T*> find(Attachments& attachments) {
    static const std::size_t index = new_attachment_index();
    if (index >= attachments.size() || !attachments[index]) [[unlikely]] {
      BELAY_TRY(auto created, T::create(*this));
      [[maybe_unused]] static const bool noted = (attachment_type_created(), true);
      if (index >= attachments.size()) attachments.resize(index + 1);
      attachments[index] = std::make_shared<T>(std::move(created));
    }
    return static_cast<T*>(attachments[index].get());
  }
  Attachments& context_attachments();

  ContextState& context_;
  Lane& lane_;
  Capture* capture_;
  CUstream_st* stream_;
  Attachments& own_attachments_;
};

// One public call on a stream.
class Operation : public Call {
 public:
  using Body = FunctionRef<Result<>(Launch&)>;

  // The most that fetch() can bring back.
  static constexpr std::size_t kFetchBytes = 256;

  Operation(StreamArg stream, const char* name)
      : Call{name, stream.location}, stream_(stream.stream) {}

  StreamArg stream() const { return {stream_, location}; }

  // For choosing a route. Empty for a stream that was moved from.
  const DeviceInfo& device() const;

  // Runs `body` even if every operand is empty. Does not wait.
  Result<> enqueue(Operands operands, Body body) const;

  enum class Then {
    kReturn,
    kMark,  // Record an event, so that a wait for this work does not wait for later work.
    kWait,
  };

  // As enqueue(), for work that a graph cannot hold: during a capture it is refused.
  Result<> enqueue_uncaptured(Operands operands, Body body, Then then = Then::kReturn) const;

  // As enqueue_uncaptured(), then waits for the work.
  Result<> enqueue_and_wait(Operands operands, Body body) const {
    return enqueue_uncaptured(operands, body, Then::kWait);
  }

  // As enqueue_and_wait(), for work that brings a value to the host. `body(launch, out)` enqueues a
  // kernel or copy that writes `*out`, which is pinned memory that the device can address.
  template <Storable T, class Writer>
    requires(sizeof(T) <= kFetchBytes)
  Result<T> fetch(Operands operands, const Writer& body) const {
    T value;
    BELAY_TRY(
        fetch_bytes(operands, &value, sizeof(T), [&](Launch& launch, Mailbox* out) -> Result<> {
          return body(launch, reinterpret_cast<T*>(out->value));
        }));
    return value;
  }

  // Where a kernel leaves a value for the host, which then sees it 2 us before the stream would say
  // so. Setting `ready` after a system-wide fence must be the last that the work does with memory.
  struct Mailbox {
    alignas(16) std::byte value[kFetchBytes];
    unsigned ready;
  };

  // As fetch(), with the whole mailbox. The body need not set `ready`.
  Result<> fetch_bytes(Operands operands, void* value, std::size_t bytes,
                       FunctionRef<Result<>(Launch&, Mailbox*)> body) const;

  // Waits for the enqueued work that conflicts with the operand.
  Result<> await(const Operand& operand) const;

  // Device memory that later operations must declare. Fails with kOutOfMemory.
  Result<Buffer> allocate(Index count, Index element_size, Fill fill = Fill::kNothing) const;

 private:
  const Stream& stream_;
};

}  // namespace belay::detail
