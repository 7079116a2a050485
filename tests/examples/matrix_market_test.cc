#include "belay/examples/matrix_market.h"

#include <sstream>

#include "belay/tests/support/results.h"

namespace belay::test {
namespace {

using testing::ElementsAre;

Result<examples::Coordinates> read(const std::string& kind, const std::string& body) {
  std::istringstream in("%%MatrixMarket matrix coordinate " + kind + "\n" + body);
  return examples::read_matrix_market(in, "a.mtx");
}

// Row after row.
std::vector<c64> dense(const Result<examples::Coordinates>& file) {
  const examples::Coordinates matrix = must(file);
  std::vector<c64> elements(matrix.rows * matrix.cols);
  for (std::size_t k = 0; k < matrix.values.size(); ++k) {
    elements.at(matrix.row_indices[k] * matrix.cols + matrix.col_indices[k]) += matrix.values[k];
  }
  return elements;
}

FailsWith Refused(const std::string& text) { return FailsWith(ErrorCode::kInvalidArgument, text); }

TEST(MatrixMarketTest, ReadsEveryFieldAndSymmetry) {
  EXPECT_THAT(dense(read("real general", "1 2 2\n1 2 -1.5\n1 2 4")), ElementsAre(0., 2.5));
  EXPECT_THAT(dense(read("pattern symmetric", "2 2 2\n1 1\n2 1\n")), ElementsAre(1., 1., 1., 0.));
  EXPECT_THAT(dense(read("integer skew-symmetric", "2 2 1\n2 1 3\n")),
              ElementsAre(0., -3., 3., 0.));
  EXPECT_THAT(dense(read("complex hermitian", "2 2 1\n1 2 1 2\n")),
              ElementsAre(0., c64(1, 2), c64(1, -2), 0.));
  EXPECT_THAT(dense(read("complex symmetric", "2 2 1\n2 1 1 2\n")),
              ElementsAre(0., c64(1, 2), c64(1, 2), 0.));
}

TEST(MatrixMarketTest, ReadsFilesAsPeopleSaveThem) {
  std::istringstream in(
      "\xef\xbb\xbf%%MATRIXMARKET Matrix Coordinate Real General\r\n% note\r\n\r\n 1\t2  2 \r\n"
      "1 1 +1.5D+01\r\n% more\r1 2 .5\r\n\r\n");
  EXPECT_THAT(dense(examples::read_matrix_market(in, "a.mtx")), ElementsAre(15., 0.5));
}

TEST(MatrixMarketTest, ARefusalShowsWhatAnEditorWouldHide) {
  EXPECT_THAT(read("real general", "2 2 1\n1 1\u00a05\n"), Refused(R"(found '1 1\xc2\xa05')"));
  EXPECT_THAT(read("real general\x1b[0m", ""), Refused(R"(symmetry 'general\x1b[0m')"));
  std::istringstream gzipped("\x1f\x8b\x08"), empty;
  EXPECT_THAT(examples::read_matrix_market(gzipped, "a.mtx.gz"),
              Refused(R"(uncompressed ASCII or UTF-8, found '\x1f\x8b\x08')"));
  EXPECT_THAT(examples::read_matrix_market(empty, "a.mtx"), Refused("found the end of the file"));
}

TEST(MatrixMarketTest, AMalformedFileIsRefusedWithItsLine) {
  EXPECT_THAT(read("real", ""), Refused("a.mtx:1: expected"));
  EXPECT_THAT(read("quaternion general", ""), Refused("a.mtx:1: field 'quaternion'"));
  EXPECT_THAT(read("real general", "2 2\n"), Refused("a.mtx:2: expected the numbers of rows"));
  EXPECT_THAT(read("real general", "2 -2 0\n"), Refused("a.mtx:2: column count '-2'"));
  EXPECT_THAT(read("real symmetric", "2 3 0\n"),
              Refused("a.mtx:2: a symmetric matrix must be square"));
  EXPECT_THAT(read("real general", "2 2 1\n%\n3 1 1\n"), Refused("a.mtx:4: row '3'"));
  EXPECT_THAT(read("real general", "2 2 1\n1 1 1,5\n"), Refused("a.mtx:3: value '1,5'"));
  EXPECT_THAT(read("real general", "2 2 1\n1 1 nan\n"), Refused("a.mtx:3: value 'nan'"));
  EXPECT_THAT(read("complex general", "2 2 1\n1 1 1\n"), Refused("a.mtx:3: expected 4 numbers"));
  EXPECT_THAT(read("real general", "2 2 2000000000\n1 1 1\n"),
              Refused("a.mtx:3: the file ends after 1"));
  EXPECT_THAT(read("real general", "2 2 1\n1 1 1\n2 2 1\n"), Refused("a.mtx:4: the file goes on"));
  EXPECT_THAT(read("real symmetric", "2 2 2\n2 1 1\n1 2 1\n"),
              Refused("a.mtx:4: a symmetric file must keep"));
  EXPECT_THAT(read("real skew-symmetric", "2 2 1\n1 1 1\n"),
              Refused("a.mtx:3: a skew-symmetric matrix cannot"));
  EXPECT_THAT(examples::read_matrix_market("/"), Refused("/: Is a directory"));
}

}  // namespace
}  // namespace belay::test
