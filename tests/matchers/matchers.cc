#include "belay/tests/matchers/matchers.h"

#include <cmath>
#include <iomanip>
#include <sstream>

namespace belay::matchers {
namespace {

using detail::Widest;

constexpr std::size_t kMostDescribed = 8;

Widest rounded(ElementType type, const Widest& value) {
  return visit_any_element(type, [&]<class T>() {
    if constexpr (Complex<T>) {
      return Widest(T(value));
    } else {
      return std::integral<T> ? value : Widest(T(double(value.real())), value.imag());
    }
  });
}

bool same(long double a, long double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

std::string text_of(const Widest& value, int digits) {
  std::ostringstream out;
  out << std::setprecision(digits);
  value.imag() == 0 ? out << value.real() : out << value;
  return out.str();
}

// Writes the first few items in brackets.
void list(std::ostream& out, const auto& items, const auto& write) {
  out << '[';
  for (std::size_t i = 0; i < std::min(items.size(), kMostDescribed); ++i) {
    out << (i > 0 ? ", " : "");
    write(items[i]);
  }
  out << (items.size() > kMostDescribed ? ", ...]" : "]");
}

}  // namespace

std::string ElementsMatcher::mismatch(ElementType type, const detail::Region& region,
                                      int rank) const {
  using detail::join;
  if (rank != rank_) return rank == 1 ? "which is a vector" : "which is a matrix";
  const detail::Region shape = rank == 1 ? region.transposed() : region;
  if (shape.rows != std::ssize(rows_) ||
      std::ranges::any_of(rows_, [&](const auto& row) { return std::ssize(row) != shape.cols; })) {
    return rank == 1 ? join({"which has ", shape.cols, " elements"})
                     : join({"which is ", shape.rows, "x", shape.cols});
  }
  const auto values = detail::inspect(type, region);
  if (!values) return "which cannot be read: " + values.error().message();

  const int digits = size_of(type) / (is_complex(type) ? 2 : 1) == 8 ? 19 : 10;
  std::string first;
  Index wrong = 0;
  for (Index at = 0; at < shape.size(); ++at) {
    const Index row = at / shape.cols;
    const Index col = at % shape.cols;
    const Widest actual = (*values)[at];
    const Widest expected = rounded(type, rows_[row][col].value);
    if (std::abs(actual - expected) <= tolerance_ ||
        (same(actual.real(), expected.real()) && same(actual.imag(), expected.imag())) ||
        wrong++ > 0) {
      continue;
    }
    first = join({"whose element ", rank == 1 ? join({col}) : join({"(", row, ", ", col, ")"}),
                  " is ", text_of(actual, digits), ", not ", text_of(expected, digits)});
  }
  return wrong > 1 ? join({first, ", and ", wrong - 1, " more differ"}) : first;
}

void ElementsMatcher::describe(std::ostream& out) const {
  const auto write_row = [&](const std::vector<Number>& row) {
    list(out, row, [&](const Number& number) { out << text_of(number.value, 6); });
  };
  out << (rank_ == 1 ? "the elements " : "the rows ");
  rank_ == 1 ? write_row(rows_[0]) : list(out, rows_, write_row);
  if (tolerance_ > 0) out << " to within " << tolerance_;
}

void ElementsMatcher::DescribeTo(std::ostream* out) const { describe(*out << "has "); }
void ElementsMatcher::DescribeNegationTo(std::ostream* out) const {
  describe(*out << "does not have ");
}

}  // namespace belay::matchers
