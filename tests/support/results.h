// Results in tests.
//
//   auto x = must(belay::Vector<float>::zeros(stream, 3));
//   EXPECT_THAT(slice(x, {.size = 4}), FailsWith(ErrorCode::kInvalidArgument, "has 3 elements"));
#pragma once

#include <gmock/gmock.h>

#include <ostream>
#include <source_location>
#include <string>
#include <utility>

#include "belay/safe/core/result.h"

namespace belay {

template <class T>
void PrintTo(const Result<T>& result, std::ostream* out) {
  if (result.ok()) {
    *out << "a success";
  } else {
    *out << "error " << static_cast<int>(result.error().code()) << " at " << result.error();
  }
}

namespace test {

// Throws, which GoogleTest reports as the test's failure.
[[noreturn]] void fail_test(const Error& error, std::source_location location);

// The value, or the end of this test.
template <class T>
T must(Result<T> result, std::source_location location = std::source_location::current()) {
  if (!result.ok()) fail_test(result.error(), location);
  return std::move(result).value();
}

inline void must(const Result<>& result,
                 std::source_location location = std::source_location::current()) {
  if (!result.ok()) fail_test(result.error(), location);
}

// Matches any Result with the given code whose message contains the text.
class FailsWith {
 public:
  using is_gtest_matcher = void;

  explicit FailsWith(ErrorCode code, std::string text = "") : code_(code), text_(std::move(text)) {}

  template <class T>
  bool MatchAndExplain(const Result<T>& result, std::ostream*) const {
    return !result.ok() && matches(result.error());
  }
  void DescribeTo(std::ostream* out) const;
  void DescribeNegationTo(std::ostream* out) const;

 private:
  bool matches(const Error& error) const;

  ErrorCode code_;
  std::string text_;
};

}  // namespace test
}  // namespace belay
