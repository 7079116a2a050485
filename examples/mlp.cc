// A two-layer bf16 perceptron. Each layer is one product with its bias and activation fused in, and
// the whole forward pass is one graph.
#include <iostream>

#include "belay/examples/device.h"
#include "belay/safe/belay.h"

using belay::bf16, belay::Index, belay::Result;
using Matrix = belay::Matrix<bf16>;

Result<Matrix> filled(const belay::Stream& stream, Index rows, Index cols, float value) {
  BELAY_TRY(auto m, Matrix::zeros(stream, {.rows = rows, .cols = cols}));
  BELAY_TRY(fill(stream, m, value));
  return m;
}

// output = activation(weights * input + bias), with a column for each sample.
struct Layer {
  static Result<Layer> create(const belay::Stream& stream, const Matrix& input, Index width,
                              belay::Activation activation) {
    BELAY_TRY(auto weights, filled(stream, width, input.rows(), 1.f / input.rows()));
    BELAY_TRY(auto bias, belay::to_device(stream, std::vector(width, bf16(-0.5))));
    BELAY_TRY(auto output, filled(stream, width, input.cols(), 0));
    auto spec = belay::GemmSpec::of(weights, input, output);
    spec.bias = belay::Bias::kPerRow;
    spec.activation = activation;
    BELAY_TRY(auto plan, belay::GemmPlan<bf16>::create(stream, spec));
    return Layer{std::move(weights), std::move(bias), std::move(output), std::move(plan)};
  }

  Result<> forward(const belay::Stream& stream, const Matrix& input) {
    return plan.execute(stream, weights, input, output, {.bias = bias});
  }

  Matrix weights;
  belay::Vector<bf16> bias;
  Matrix output;
  belay::GemmPlan<bf16> plan;
};

Result<> mlp(const belay::Context&, const belay::Stream& stream) {
  BELAY_TRY(auto input, filled(stream, 128, 32, 0));
  BELAY_TRY(auto hidden, Layer::create(stream, input, 256, belay::Activation::kRelu));
  BELAY_TRY(auto last, Layer::create(stream, hidden.output, 64, belay::Activation::kNone));
  BELAY_TRY(const auto forward, belay::Graph::capture(stream, [&]() -> Result<> {
              BELAY_TRY(hidden.forward(stream, input));
              return last.forward(stream, hidden.output);
            }));

  for (const float value : {-1.f, 3.f}) {
    BELAY_TRY(fill(stream, input, value));
    BELAY_TRY(forward.replay(stream));
    BELAY_TRY(const auto scores, belay::to_host(stream, last.output));
    std::cout << "inputs of " << value << " score " << float{scores.back()} << '\n';
  }
  return {};
}

int main() { return belay::examples::run_on_device(mlp); }
