#include "belay/examples/matrix_market.h"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <limits>
#include <sstream>
#include <string_view>

namespace belay::examples {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
constexpr const char* kBlanks = " \t\f\v";
constexpr const char* kBanner = "%%MatrixMarket matrix coordinate FIELD SYMMETRY";
constexpr Index kLargestExtent = std::numeric_limits<std::int32_t>::max();

// The start of `text`, in quotes, with the bytes that a terminal would hide spelled out.
std::string quote(std::string_view text) {
  constexpr std::size_t kMostShown = 60;
  std::ostringstream out;
  out << std::hex << std::setfill('0') << '\'';
  for (const unsigned char c : text.substr(0, kMostShown)) {
    if (' ' <= c && c <= '~') {
      out << c;
    } else {
      out << "\\x" << std::setw(2) << int{c};
    }
  }
  return out.str() + (text.size() > kMostShown ? "...'" : "'");
}

// The file as lines of lower-case words.
class Lines {
 public:
  Lines(std::istream& in, const std::string& name) : in_(in), name_(name) {}

  // Moves to the next line that has words. Returns false at the end of the file.
  bool next() {
    for (words_.clear(); words_.empty() && read_line();) {
      if (++number_ == 1 && text_.starts_with(kByteOrderMark)) {
        text_.erase(0, kByteOrderMark.size());
      }
      for (char& c : text_) c = char(std::tolower(static_cast<unsigned char>(c)));
      for (std::size_t at = 0; (at = text_.find_first_not_of(kBlanks, at)) != std::string::npos;) {
        words_.push_back(std::string_view(text_).substr(at, text_.find_first_of(kBlanks, at) - at));
        at += words_.back().size();
      }
    }
    return !words_.empty();
  }

  bool next_past_comments() {
    while (next() && words_[0].starts_with('%')) {
    }
    return !words_.empty();
  }

  const std::vector<std::string_view>& words() const { return words_; }

  Error error(const std::string& message) const {
    const std::string line = std::to_string(std::max<Index>(number_, 1));
    return {ErrorCode::kInvalidArgument, name_ + ":" + line + ": " + message};
  }

  Error expected(const std::string& what) const {
    return error("expected " + what + ", found " +
                 (words_.empty() ? "the end of the file" : quote(text_)));
  }

  std::string quoted(int word) const { return quote(words_[word]); }

  Result<Index> integer(int word, const std::string& what, Index least, Index most) const {
    Index value = 0;
    if (parse(words_[word], value) && least <= value && value <= most) return value;
    return error(what + " " + quoted(word) + " is not a whole number from " +
                 std::to_string(least) + " to " + std::to_string(most));
  }

  Result<double> real(int word) const {
    std::string text(words_[word]);
    std::ranges::replace(text, 'd', 'e');  // Fortran's exponent.
    double value = 0;
    if (parse(text, value) && std::isfinite(value)) return value;
    return error("value " + quoted(word) +
                 " is not a number such as -1.5e3 that a double can hold");
  }

 private:
  // A line ends with LF, CR or both.
  bool read_line() {
    text_.clear();
    char c = 0;
    while (in_.get(c) && c != '\n' && c != '\r') text_ += c;
    if (c == '\r' && in_.peek() == '\n') in_.ignore();
    return !in_.fail() || !text_.empty();
  }

  template <class T>
  static bool parse(std::string_view text, T& value) {
    if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
    const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), value);
    return failure == std::errc() && end == text.data() + text.size();
  }

  std::istream& in_;
  const std::string& name_;
  Index number_ = 0;
  std::string text_;
  std::vector<std::string_view> words_;
};

struct Kind {
  int value_words = 0;
  std::string symmetry;
};

Result<Kind> read_banner(Lines& lines) {
  const auto& words = lines.words();
  if (!lines.next() || words.size() != 5 || !words[0].ends_with("%matrixmarket") ||
      words[1] != "matrix") {
    return lines.expected(quote(kBanner) + " in uncompressed ASCII or UTF-8");
  }
  if (words[2] != "coordinate") {
    return lines.error("the format is " + lines.quoted(2) + ", and only 'coordinate' is read");
  }
  const auto one_of = [](std::string_view word, std::initializer_list<std::string_view> choices) {
    return std::ranges::find(choices, word) != choices.end();
  };
  if (!one_of(words[3], {"real", "double", "integer", "complex", "pattern"})) {
    return lines.error("field " + lines.quoted(3) + " is not real, integer, complex or pattern");
  }
  if (!one_of(words[4], {"general", "symmetric", "skew-symmetric", "hermitian"})) {
    return lines.error("symmetry " + lines.quoted(4) +
                       " is not general, symmetric, skew-symmetric or hermitian");
  }
  return Kind{words[3] == "pattern" ? 0 : words[3] == "complex" ? 2 : 1, std::string(words[4])};
}

// The entry across the diagonal from `value`.
c64 mirrored(const Kind& kind, c64 value) {
  return kind.symmetry == "hermitian" ? conj(value) : kind.symmetry == "symmetric" ? value : -value;
}

// `side` is the sign of row - col in the off-diagonal entries so far. A file that held both halves
// would otherwise be read with each entry doubled.
Result<> read_entry(const Lines& lines, const Kind& kind, int& side, Coordinates& matrix) {
  if (std::ssize(lines.words()) != 2 + kind.value_words) {
    return lines.expected(std::to_string(2 + kind.value_words) + " numbers separated by spaces");
  }
  BELAY_TRY(const Index row, lines.integer(0, "row", 1, matrix.rows));
  BELAY_TRY(const Index col, lines.integer(1, "column", 1, matrix.cols));
  double parts[2] = {1, 0};
  for (int i = 0; i < kind.value_words; ++i) {
    BELAY_TRY(parts[i], lines.real(2 + i));
  }
  const c64 value(parts[0], parts[1]);
  matrix.add(row - 1, col - 1, value);
  if (kind.symmetry == "general") return {};
  if (row == col) {
    if (mirrored(kind, value) == value) return {};
    return lines.error("a " + kind.symmetry + " matrix cannot have this value on its diagonal");
  }
  const int this_side = row > col ? 1 : -1;
  if (side == -this_side) {
    return lines.error("a " + kind.symmetry + " file must keep to one side of the diagonal");
  }
  side = this_side;
  matrix.add(col - 1, row - 1, mirrored(kind, value));
  return {};
}

}  // namespace

Result<Coordinates> read_matrix_market(std::istream& in, const std::string& name) {
  Lines lines(in, name);
  BELAY_TRY(const Kind kind, read_banner(lines));
  if (!lines.next_past_comments() || lines.words().size() != 3) {
    return lines.expected("the numbers of rows, columns and entries, separated by spaces");
  }
  Coordinates matrix{.complex = kind.value_words == 2};
  BELAY_TRY(matrix.rows, lines.integer(0, "row count", 0, kLargestExtent));
  BELAY_TRY(matrix.cols, lines.integer(1, "column count", 0, kLargestExtent));
  BELAY_TRY(const Index entries, lines.integer(2, "entry count", 0, kLargestExtent));
  if (kind.symmetry != "general" && matrix.rows != matrix.cols) {
    return lines.error("a " + kind.symmetry + " matrix must be square");
  }

  const std::string declared = "the " + std::to_string(entries) + " entries that it declares";
  int side = 0;
  for (Index k = 0; k < entries; ++k) {
    if (!lines.next_past_comments()) {
      return lines.error("the file ends after " + std::to_string(k) + " of " + declared);
    }
    BELAY_TRY(read_entry(lines, kind, side, matrix));
  }
  if (lines.next_past_comments()) return lines.error("the file goes on after " + declared);
  return matrix;
}

Result<Coordinates> read_matrix_market(const std::string& path) {
  const char* typed_in = std::getenv("BUILD_WORKING_DIRECTORY");
  std::ifstream file(std::filesystem::path(typed_in != nullptr ? typed_in : "") / path);
  file.peek();  // Opening a directory succeeds; reading it does not.
  if (!file) return Error(ErrorCode::kInvalidArgument, path + ": " + std::strerror(errno));
  return read_matrix_market(file, path);
}

}  // namespace belay::examples
