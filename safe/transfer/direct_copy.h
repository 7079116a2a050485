// Copies that the device can do alone, for use inside an operation's body.
#pragma once

#include "belay/safe/core/gate.h"

namespace belay::detail {

// Both are one unbroken run with the elements in the same sequence.
bool same_run(const Region& a, const Region& b);

// The same shape, packed at the start of `buffer` in the given order.
Region packed_like(const Region& shape, Order order, const Buffer& buffer);

// Requires equal shapes, no shared element, and device or pinned memory on both sides; when
// same_run() holds, any host memory will do. Nothing is enqueued for an empty copy.
Result<> enqueue_copy(Launch& launch, const Region& from, const Region& to);

}  // namespace belay::detail
