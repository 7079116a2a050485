// GoogleTest matchers that compare a device vector or matrix with expected values.
//
//   using belay::matchers::HasElements, belay::matchers::HasRows;
//   EXPECT_THAT(x, HasElements({1, 2, 3}));
//   EXPECT_THAT(y, HasElements(expected_range, /*tolerance=*/1e-5));
//   EXPECT_THAT(a, HasRows({{1, 2}, {3, 4}}));
//
// They wait for the work that writes the view. Expected values are first rounded to a
// floating-point element type, so 0.1 matches 0.1f. The tolerance is absolute, and NaN matches NaN.
#pragma once

#include <gmock/gmock.h>

#include <initializer_list>
#include <ranges>
#include <vector>

#include "belay/safe/blas/print.h"

namespace belay::matchers {

// A real or complex number of any type.
struct Number {
  template <class T>
    requires std::constructible_from<detail::Widest, T>
  Number(const T& number) : value(number) {}

  detail::Widest value;
};

class ElementsMatcher {
 public:
  using is_gtest_matcher = void;
  using Rows = std::vector<std::vector<Number>>;

  // A vector is expected as one row of rank 1.
  ElementsMatcher(int rank, Rows rows, double tolerance)
      : rank_(rank), rows_(std::move(rows)), tolerance_(tolerance) {}

  template <Printable X>
  bool MatchAndExplain(const X& x, std::ostream* out) const {
    const std::string reason = mismatch(detail::kTypeOf<X>, detail::region_of(x), ViewOf<X>::kRank);
    if (out != nullptr) *out << reason;
    return reason.empty();
  }
  void DescribeTo(std::ostream* out) const;
  void DescribeNegationTo(std::ostream* out) const;

 private:
  std::string mismatch(ElementType type, const detail::Region& region, int rank) const;
  void describe(std::ostream& out) const;

  int rank_;
  Rows rows_;
  double tolerance_;
};

template <std::ranges::input_range Range = std::initializer_list<Number>>
ElementsMatcher HasElements(const Range& expected, double tolerance = 0) {
  return {1,
          {std::vector<Number>(std::ranges::begin(expected), std::ranges::end(expected))},
          tolerance};
}

// For a matrix of either order.
inline ElementsMatcher HasRows(ElementsMatcher::Rows expected, double tolerance = 0) {
  return {2, std::move(expected), tolerance};
}

}  // namespace belay::matchers
