// Properties of the level 1 and element-wise routines.
#include <algorithm>

#include "belay/tests/blas/trial.h"

namespace belay::test {
namespace {

constexpr Index kLong = 40'000;

long double magnitude(Wide x) { return std::abs(x.real()) + std::abs(x.imag()); }

TEST_P(PropertyTest, VectorUpdatesMatchTheReference) {
  check(12, [&]<class T>(Trial& t) {
    const Index n = t.extent(3000);
    const Operand x = t.vector(t.values(n)), y = t.vector(t.values(n));
    const Factor alpha = t.factor(), real = t.factor(true), beta = t.factor();
    must(blas::axpy(stream, alpha.as<T>(), x.vector<T>(), y.vector<T>()));
    const Table sum = alpha.value * x.table() + y.table();
    t.expect(y, sum);
    must(blas::swap(stream, x.vector<T>(), y.vector<T>()));
    t.expect(y, x.table());
    must(blas::scal(stream, alpha.as<T>(), x.vector<T>()));
    t.expect(x, alpha.value * sum);
    must(blas::copy(stream, y.vector<T>(), x.vector<T>()));
    must(blas::scal(stream, real.as<RealOf<T>>(), x.vector<T>()));
    t.expect(x, real.value * x.table());
    must(blas::axpby(stream, alpha.as<T>(), y.vector<T>(), beta.as<T>(), x.vector<T>()));
    t.expect(x, (alpha.value + beta.value * real.value) * x.table());
  });
}

TEST_P(PropertyTest, ReductionsMatchTheReferenceOnTheHostAndOnTheDevice) {
  check(12, [&]<class T>(Trial& t) {
    using R = RealOf<T>;
    const Index n = t.extent(kLong);
    const Operand x = t.vector(t.values(n)), y = t.vector(t.values(n));
    const auto both = [&](Wide expected, Wide on_host, ElementType type, const auto& to_device) {
      t.expect_near(on_host, expected, n / 8);
      const Operand result = t.vector(filled(1, 1, kNaN), type);
      must(to_device(result));
      t.expect(result, Tables{filled(1, 1, on_host)}, Trial::kExact);
    };
    const VectorView<T> u = x.vector<T>(), v = y.vector<T>();
    const Table& column = x.table();
    both((column.transposed() * y.table())(0, 0), must(blas::dot(stream, u, v)), t.type,
         [&](const Operand& out) { return blas::dot(stream, u, v, out.vector<T>()); });
    both((column.adjoint() * y.table())(0, 0), must(blas::dotc(stream, u, v)), t.type,
         [&](const Operand& out) { return blas::dotc(stream, u, v, out.vector<T>()); });
    both((filled(1, n, 1) * column.map(magnitude))(0, 0), must(blas::asum(stream, u)), t.real_type,
         [&](const Operand& out) { return blas::asum(stream, u, out.vector<R>()); });
    both(std::sqrt((column.adjoint() * column)(0, 0)), must(blas::nrm2(stream, u)), t.real_type,
         [&](const Operand& out) { return blas::nrm2(stream, u, out.vector<R>()); });
  });
}

// Few distinct values, so that ties are common.
TEST_P(PropertyTest, ExtremesAreTheFirstOfTheirSizeUnlessThereIsANaN) {
  check(12, [&]<class T>(Trial& t) {
    const Index n = t.extent(kLong);
    Table column = t.values(n).map(
        [&](Wide x) { return Wide(std::round(x.real() * (n + 8) / 4), std::round(x.imag() * 9)); });
    const auto& all = column.values;
    Index largest = std::ranges::max_element(all, {}, magnitude) - all.begin();
    Index smallest = std::ranges::min_element(all, {}, magnitude) - all.begin();
    if (n > 0 && t.coin(4)) {
      largest = smallest = t.between(0, n - 1);
      column(largest, 0) = column(n - 1, 0) = kNaN;
    }
    const VectorView<T> x = t.vector(column).vector<T>();
    EXPECT_EQ(must(blas::iamax(stream, x)), n > 0 ? std::optional(largest) : std::nullopt);
    EXPECT_EQ(must(blas::iamin(stream, x)), n > 0 ? std::optional(smallest) : std::nullopt);
    const Operand result = t.vector(filled(1, 1, 77), ElementType::kI64);
    must(blas::iamax(stream, x, result.vector<Index>()));
    t.expect(result, Tables{filled(1, 1, n > 0 ? largest : blas::kNone)}, Trial::kExact);
    must(blas::iamin(stream, x, result.vector<Index>()));
    t.expect(result, Tables{filled(1, 1, n > 0 ? smallest : blas::kNone)}, Trial::kExact);
  });
}

TEST_P(PropertyTest, AGivensRotationZeroesItsSecondElementAndRotatesVectors) {
  check(8, [&]<class T>(Trial& t) {
    using R = RealOf<T>;
    const Operand a = t.vector(t.values(1)), b = t.vector(t.values(1));
    const Wide first = a.table()(0, 0), second = b.table()(0, 0);
    const auto g = must(blas::rotg(stream, narrowed<T>(first), narrowed<T>(second)));
    const Wide c = g.c, s = g.s;
    t.expect_near(c * first + s * second, g.r, 1);
    t.expect_near(c * second - std::conj(s) * first, 0, 1);
    t.expect_near(c * c + std::norm(s), 1, 1);

    const Operand cosine = t.vector(filled(1, 1, kNaN), t.real_type),
                  sine = t.vector(filled(1, 1, kNaN));
    must(blas::rotg(stream, a.vector<T>(), b.vector<T>(), cosine.vector<R>(), sine.vector<T>()));
    t.expect(a, filled(1, 1, g.r));
    t.expect(cosine, filled(1, 1, c));
    t.expect(sine, filled(1, 1, s));

    const Index n = t.extent(3000);
    const Operand x = t.vector(t.values(n)), y = t.vector(t.values(n));
    must(blas::rot(stream, x.vector<T>(), y.vector<T>(), t.factor(c, t.real_type).as<R>(),
                   t.factor(s, t.type).as<T>()));
    t.expect(x, c * x.table() + s * y.table());
    t.expect(y, c * y.table() + -std::conj(s) * x.table());
  });
}

TEST_P(PropertyTest, AModifiedRotationKeepsTheWeightedNormAndZeroesItsSecondElement) {
  check_types<float, double>(8, [&]<class T>(Trial& t) {
    const auto positive = [&] { return t.vector(t.rounded(t.values(1) + filled(1, 1, 2))); };
    const Operand d1 = positive(), d2 = positive(), x1 = positive(), y1 = positive();
    const auto value = [](const Operand& scalar) { return narrowed<T>(scalar.table()(0, 0)); };
    const auto g = must(blas::rotmg(stream, value(d1), value(d2), value(x1), value(y1)));
    const auto [flag, h11, h21, h12, h22] = g.h;
    const Wide h[] = {flag == 0 ? 1 : h11, flag == 1 ? 1 : h12, flag == 1 ? -1 : h21,
                      flag == 0 ? 1 : h22};
    t.expect_near(h[2] * Wide(value(x1)) + h[3] * Wide(value(y1)), 0, 1);
    t.expect_near(g.d1 * g.x1 * g.x1,
                  value(d1) * value(x1) * value(x1) + value(d2) * value(y1) * value(y1), 1);

    const Operand on_device = t.vector(filled(5, 1, 0), t.type, /*adjacent=*/true);
    must(blas::rotmg(stream, d1.vector<T>(), d2.vector<T>(), x1.vector<T>(), y1.vector<T>(),
                     on_device.vector<T>()));
    t.expect(x1, filled(1, 1, g.x1));

    const Index n = t.extent(3000);
    const Operand x = t.vector(t.values(n)), y = t.vector(t.values(n));
    must(t.coin() ? blas::rotm(stream, x.vector<T>(), y.vector<T>(), g.h)
                  : blas::rotm(stream, x.vector<T>(), y.vector<T>(), on_device.vector<T>()));
    t.expect(x, h[0] * x.table() + h[1] * y.table());
    t.expect(y, h[2] * x.table() + h[3] * y.table());
  });
}

// A shape that is sometimes long one way, to reach every kind of chunk.
Table any_shape(Trial& t, ElementType type) {
  const Table tall = t.coin() ? t.values(t.extent(), t.extent(), type)
                              : t.values(t.extent(3000), t.extent(4), type);
  return t.coin() ? tall : tall.transposed();
}

TEST_P(PropertyTest, ElementwiseRoutinesMatchTheReference) {
  check_types<std::int32_t, f16, bf16, float, double, c32, c64>(24, [&]<class T>(Trial& t) {
    const Table left = any_shape(t, t.type), right = t.values(left.rows, left.cols);
    const Factor value = t.factor();
    const Scalar<ScalarOf<T>> scalar = value.as<ScalarOf<T>>();
    const Index which = t.between(0, 5);
    const Table expected(left.rows, left.cols, [&](Index i, Index j) {
      const Wide a = left(i, j), b = right(i, j);
      const Wide exact =
          std::array{value.value, a + value.value, a * value.value, a + b, a - b, a * b}[which];
      return std::integral<T> ? Wide(std::int32_t(Index(exact.real()))) : exact;
    });
    const auto run = [&](auto a, auto b, auto out) {
      if (which == 0) return fill(stream, a, scalar);
      if (which <= 2) return which == 1 ? add_value(stream, a, scalar) : scale(stream, a, scalar);
      if (which == 3) return add(stream, a, b, out);
      return which == 4 ? subtract(stream, a, b, out) : multiply(stream, a, b, out);
    };
    const bool vectors = left.cols == 1;
    const auto place = [&](const Table& table) {
      return vectors ? t.vector(table) : t.matrix(table);
    };
    const Operand a = place(left), b = place(right);
    const Operand out = which <= 2 || t.coin() ? a : place(filled(left.rows, left.cols, kNaN));
    must(vectors ? run(a.vector<T>(), b.vector<T>(), out.vector<T>())
                 : run(a.matrix<T>(), b.matrix<T>(), out.matrix<T>()));
    t.expect(out, expected);
  });
}

TEST_P(PropertyTest, ConvertRoundsOnceBetweenAnyTwoRealTypes) {
  check_types<std::int32_t, f16, bf16, float, double>(20, [&]<class To>(Trial& t) {
    constexpr ElementType kSources[] = {ElementType::kI32, ElementType::kF16, ElementType::kBF16,
                                        ElementType::kF32, ElementType::kF64};
    const ElementType source = kSources[t.between(0, 4)];
    const Table values = any_shape(t, source).map([&](Wide x) {
      return source == ElementType::kI32 ? std::trunc(x.real() / 0x1p16L) : x * 64.0L;
    });
    const Operand from = t.batch({values}, values, source, t.order());
    const Operand to = t.matrix(filled(values.rows, values.cols, kNaN));
    must(visit_element<std::int32_t, f16, bf16, float, double>(source, [&]<class From>() {
      return convert(stream, from.matrix<From>(), to.matrix<To>());
    }));
    t.expect(to, Tables{t.rounded(values)}, Trial::kExact);
  });
}

}  // namespace
}  // namespace belay::test
