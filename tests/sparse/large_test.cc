// Matrices too large for a dense model.
#include <filesystem>

#include "belay/examples/matrix_market.h"
#include "belay/tests/sparse/model.h"

namespace belay::test {
namespace {

struct Entries {
  void add(Index row, Index col, c64 value) {
    rows.push_back(row);
    cols.push_back(col);
    values.push_back(value);
  }

  std::vector<Index> rows, cols;
  std::vector<c64> values;
};

class LargeSpmvTest : public SparseTest {
 protected:
  // Sizes follow the device, as the route's choices do.
  const DeviceInfo& device = context.device();

  // Multiplies with and without room for the added indices, which take `bytes` an entry.
  template <class T>
  void check(Index size, const Entries& entries, double bytes) {
    std::vector<T> values(entries.values.size());
    std::ranges::transform(entries.values, values.begin(), narrowed<T>);
    const auto a = must(SparseMatrix<T, Index>::from_triplets(
        stream, {size, size, entries.rows, entries.cols, values}));
    const Model x = draw.dense(kElementType<T>, size, 1);
    const Model old = draw.dense(kElementType<T>, size, 1);
    Model expected = old;
    for (std::size_t k = 0; k < values.size(); ++k) {
      expected(entries.rows[k], 0) += 2. * conj(c64(values[k])) * x(entries.cols[k], 0);
    }
    const auto count = double(a.values().size());
    for (const Index limit : {kNoLimit, Index(count)}) {
      const auto plan = must(SpmmPlan<T>::create(stream, conjugated(a), {.memory_limit = limit}));
      EXPECT_NEAR(double(plan.memory_bytes()) / count, limit == kNoLimit ? bytes : 0, 0.25);
      const Placed b = place<T>(x, {Order::kRowMajor, draw.below(2)});
      const Placed c = place<T>(old, draw.placement());
      must(plan.execute(stream, b.matrix<T>(), c.matrix<T>(), {2, 1}));
      EXPECT_TRUE(c.holds({expected}));
    }
  }

  // The types share all host code, so one is enough on the simulator.
  template <class Body>
  void for_some_types(const Body& body) {
    for_each_type([&]<class T>() {
      if (!simulator::installed() || std::same_as<T, c64>) body.template operator()<T>();
    });
  }
};

TEST_F(LargeSpmvTest, ScatteredRowsOfEveryLengthAreRight) {
  for_some_types([&]<class T>() {
    const Index size = simulator::installed() ? 2'000 : 291'105;
    Entries entries;
    for (Index row = 0; row < size; ++row) {
      const Index length = row % 9973 == 5    ? 1 + draw.below(5000)
                           : row < size / 500 ? 200
                           : row > size / 2   ? draw.below(2)
                                              : draw.below(18);
      for (Index k = 0; k < length; ++k)
        entries.add(row, draw.below(size), draw.value(kElementType<T>));
    }
    check<T>(size, entries, simulator::installed() ? 0 : 4);
  });
}

using LargeSolveTest = LargeSpmvTest;

// Three levels of thousands of rows, some longer than a warp, and fewer or more columns than a warp
// takes.
TEST_F(LargeSolveTest, WideLevelsOfManyColumnsAreSolvedInPlace) {
  for_some_types([&]<class T>() {
    if constexpr (BlasElement<T>) {
      const Index level = simulator::installed() ? 50 : 2500, size = 3 * level;
      const Index cols = std::same_as<T, double> || std::same_as<T, c32> ? 29 : 77;
      const Triangle triangle = sizeof(T) == 8 ? Triangle::kLower : Triangle::kUpper;
      const auto at = [&](Index i) { return triangle == Triangle::kLower ? i : size - 1 - i; };
      Entries entries;
      for (Index i = 0; i < size; ++i) {
        entries.add(at(i), at(i), Complex<T> ? c64(0, 2) : -4);
        for (Index k = i < level ? 0 : draw.below(i % 50 == 0 ? 80 : 9); k > 0; --k) {
          entries.add(at(i), at(draw.below(i / level * level)), draw.value(kElementType<T>));
        }
      }
      const Model x = draw.dense(kElementType<T>, size, cols);
      Model b(size, cols);
      for (std::size_t k = 0; k < entries.values.size(); ++k) {
        for (Index j = 0; j < cols; ++j) {
          b(entries.rows[k], j) += 0.5 * conj(entries.values[k]) * x(entries.cols[k], j);
        }
      }
      std::vector<T> values(entries.values.size());
      std::ranges::transform(entries.values, values.begin(), narrowed<T>);
      const auto a = must(SparseMatrix<T, Index>::from_triplets(
          stream, {size, size, entries.rows, entries.cols, values}));
      const auto plan = must(TriangularSolvePlan<T>::create(stream, conjugated(a),
                                                            {.triangle = triangle, .cols = cols}));
      const Placed both = place<T>(b, {Order::kRowMajor, 3});
      must(plan.execute(stream, both.matrix<T>(), both.matrix<T>(), 2));
      EXPECT_TRUE(both.holds({x}));
    }
  });
}

TEST_F(LargeSpmvTest, ABandGetsShortIndicesUnlessOneEntryStrays) {
  for_some_types([&]<class T>() {
    const Index size = std::max<Index>(device.l2_cache_bytes / (sizeof(T) + 4) / 2 / 12, 33'000);
    Entries entries;
    for (Index row = 0; row < size; ++row) {
      const Index reach = row == 1000 ? 900 : simulator::installed() ? 2 : 7;
      for (Index col = std::max<Index>(row - reach, 0); col <= row + reach && col < size; ++col) {
        // Most rows have the same distances. Some of the others have as many, but not the same.
        if (col != row + row % 11 - 1 || row % 11 > 1)
          entries.add(row, col, draw.value(kElementType<T>));
      }
    }
    entries.add(0, 32'767, 1);
    entries.add(32'768, 0, 1);
    check<T>(size, entries, 2 + 4. * size / entries.rows.size());
    if (!std::same_as<T, c64>) return;
    entries.add(0, 32'768, 1);
    check<T>(size, entries, simulator::installed() ? 0 : 4);
  });
}

TEST_F(LargeSpmvTest, EntriesPastTwoToThe31AreCheckedAndSummed) {
  BELAY_SKIP_WITHOUT_GPU();
  if (device.memory_bytes < Index{60} << 30) GTEST_SKIP() << "needs 60 GiB";
  const Index length = 1024;
  const Index rows = (Index{1} << 21) + 3;
  std::vector<Index> offsets = counting<Index>(rows + 1, 0);
  for (Index& offset : offsets) offset *= length;
  auto indices = must(Vector<Index>::unsafe_uninitialized(stream, rows * length));
  must(copy(stream, counting<Index>(length, 0), must(slice(indices, {0, length}))));
  for (Index done = length; done < indices.size(); done *= 2) {
    const Index more = std::min(done, indices.size() - done);
    must(copy(stream, must(slice(indices, {0, more})), must(slice(indices, {done, more}))));
  }
  auto values = must(Vector<f16>::zeros(stream, indices.size()));
  must(copy(stream, counting<f16>(2, 5), must(slice(values, {values.size() - 2, 2}))));
  const auto build = [&] {
    return SparseMatrix<f16, Index>::from_csr(stream, {rows, length, offsets, indices, values});
  };

  auto y = must(Vector<float>::zeros(stream, rows));
  must(must(SpmvPlan<f16, float>::create(stream, must(build())))
           .execute(stream, must(to_device(stream, counting<f16>(length))), y));
  EXPECT_EQ(download(y).back(), 5 * 1023 + 6 * 1024);
  must(copy(stream, counting<Index>(1, length), must(element(indices, indices.size() - 1))));
  EXPECT_THAT(build(), FailsWith(ErrorCode::kInvalidArgument, "entry 2147486719 has column 1024"));
}

// Run with --test_env=BELAY_TEST_MATRICES=FOLDER.
TEST_F(LargeSpmvTest, MatrixMarketFilesGiveTheSameProductInEveryFormatAndRoute) {
  const char* folder = std::getenv("BELAY_TEST_MATRICES");
  if (folder == nullptr) GTEST_SKIP() << "needs BELAY_TEST_MATRICES, a folder of .mtx files";
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() != ".mtx") continue;
    const auto file = must(examples::read_matrix_market(entry.path()));
    const double scale = file.scale();
    const auto csr = must(examples::to_sparse<c64>(stream, file, scale));
    for (int product = 0; product < 4; ++product) {
      const bool turn = product % 2 == 1;
      SpmmSpec spec{.cols = product < 2 ? 1 : 6};
      const Model b = draw.dense(ElementType::kC64, turn ? file.rows : file.cols, spec.cols);
      Model expected(turn ? file.cols : file.rows, spec.cols);
      for (std::size_t k = 0; k < file.values.size(); ++k) {
        const Index i = (turn ? file.col_indices : file.row_indices)[k];
        const Index j = (turn ? file.row_indices : file.col_indices)[k];
        for (Index n = 0; n < spec.cols; ++n) expected(i, n) += file.values[k] / scale * b(j, n);
      }
      for (const SparseFormat format : kFormats) {
        const auto a = must(SparseMatrix<c64>::from(stream, csr, {format, 2}));
        for (const SparseRoute route : {SparseRoute::kOwnKernel, SparseRoute::kVendor}) {
          spec.route = route;
          const auto plan = SpmmPlan<c64>::create(stream, flipped<c64>(a, turn, false), spec);
          if (route == SparseRoute::kVendor && !plan &&
              plan.error().code() == ErrorCode::kNotSupported)
            continue;
          const Placed c = place<c64>({expected.rows, spec.cols, 9}, draw.placement());
          must(must(plan).execute(stream, place<c64>(b, draw.placement()).matrix<c64>(),
                                  c.matrix<c64>()));
          EXPECT_TRUE(c.holds({expected}, 1e-10))
              << entry.path() << name_of(format) << name_of(route);
        }
      }
    }
  }
}

}  // namespace
}  // namespace belay::test
