// A shared library that runs a belay plan on PyTorch's tensors, in place. product.py calls it.
#include <iostream>

#include "belay/safe/belay.h"
#include "belay/safe/interop/dlpack.h"

namespace {

using Input = belay::MatrixView<const belay::bf16>;
using Output = belay::MatrixView<belay::bf16>;

belay::Result<> relu_product(CUstream_st* torch_stream, DLManagedTensor* a_tensor,
                             DLManagedTensor* b_tensor, DLManagedTensor* c_tensor) {
  static const belay::Result<belay::Context> context = belay::Context::create();
  BELAY_TRY(context);
  BELAY_TRY(const auto stream, context->unsafe_adopt_stream(torch_stream));
  BELAY_TRY(auto a, belay::unsafe_from_dlpack<Input>(stream, a_tensor));
  BELAY_TRY(auto b, belay::unsafe_from_dlpack<Input>(stream, b_tensor));
  BELAY_TRY(auto c, belay::unsafe_from_dlpack<Output>(stream, c_tensor));

  auto spec = belay::GemmSpec::of(a, b, c);
  spec.activation = belay::Activation::kRelu;
  BELAY_TRY(const auto plan, belay::GemmPlan<belay::bf16>::create(stream, spec));
  BELAY_TRY(plan.execute(stream, a, b, c));

  BELAY_TRY(std::move(a).give_back(stream));
  BELAY_TRY(std::move(b).give_back(stream));
  return std::move(c).give_back(stream);
}

}  // namespace

// c = relu(a b), enqueued on PyTorch's stream. Returns 0 on success.
extern "C" int belay_relu_product(CUstream_st* stream, DLManagedTensor* a, DLManagedTensor* b,
                                  DLManagedTensor* c) {
  // Python's capsules go on owning the tensors.
  DLManagedTensor borrowed[] = {*a, *b, *c};
  for (DLManagedTensor& tensor : borrowed) tensor.deleter = nullptr;
  const belay::Result<> done = relu_product(stream, &borrowed[0], &borrowed[1], &borrowed[2]);
  if (!done) std::cerr << done.error() << '\n';
  return done ? 0 : 1;
}
