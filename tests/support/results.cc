#include "belay/tests/support/results.h"

#include <sstream>
#include <stdexcept>

namespace belay::test {

void fail_test(const Error& error, std::source_location location) {
  std::ostringstream message;
  message << location.file_name() << ':' << location.line() << " needed a success, got " << error;
  throw std::runtime_error(message.str());
}

bool FailsWith::matches(const Error& error) const {
  return error.code() == code_ && error.message().find(text_) != std::string::npos;
}

void FailsWith::DescribeTo(std::ostream* out) const {
  *out << "is error " << static_cast<int>(code_) << " with \"" << text_ << '"';
}

void FailsWith::DescribeNegationTo(std::ostream* out) const { DescribeTo(&(*out << "not: ")); }

}  // namespace belay::test
