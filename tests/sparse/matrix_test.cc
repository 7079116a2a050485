#include "belay/safe/graph/graph.h"
#include "belay/sys/table.h"
#include "belay/tests/sparse/model.h"

namespace belay::test {
namespace {

using testing::ElementsAre;
using Sparse = SparseMatrix<float>;
using Ints = std::vector<std::int32_t>;
using Floats = std::vector<float>;

constexpr ErrorCode kInvalid = ErrorCode::kInvalidArgument;

class SparseMatrixTest : public SparseTest {
 protected:
  Result<Sparse> csr(const Ints& offsets, const Ints& indices, IndexBase base = IndexBase::kZero) {
    return Sparse::from_csr(stream, {3, 5, offsets, indices, Floats(indices.size(), 1), base});
  }

  // Builds a matrix like `a` from other index arrays.
  template <class T, class I>
  Result<SparseMatrix<T, I>> rebuild(const SparseMatrix<T, I>& a, const std::vector<I>& offsets,
                                     const std::vector<I>& indices, IndexBase base = {}) {
    using Matrix = SparseMatrix<T, I>;
    const auto [format, block, order, slice] = a.format_spec();
    const Index m = a.rows();
    const Index n = a.cols();
    switch (format) {
      case SparseFormat::kCsr:
        return Matrix::from_csr(stream, {m, n, offsets, indices, a.values(), base});
      case SparseFormat::kCsc:
        return Matrix::from_csc(stream, {m, n, offsets, indices, a.values(), base});
      case SparseFormat::kCoo:
        return Matrix::from_coo(stream, {m, n, offsets, indices, a.values(), base});
      case SparseFormat::kBsr:
        return Matrix::from_bsr(stream, {m, n, block, offsets, indices, a.values(), order, base});
      case SparseFormat::kBlockedEll:
        return Matrix::from_blocked_ell(stream, {m, n, block, indices, a.values(), base});
      default:
        return Matrix::from_sliced_ell(stream, {m, n, slice, offsets, indices, a.values(), base});
    }
  }

  const Model example{3, 4, {1, 0, 2, 0, 0, 3, 0, 0, 0, 0, 4, 5}};
};

TEST_F(SparseMatrixTest, EachFormatHasItsDocumentedLayout) {
  struct Layout {
    FormatSpec spec;
    Ints offsets, indices;
    Floats values;
  };
  const Layout layouts[] = {
      {{SparseFormat::kCsr}, {0, 2, 3, 5}, {0, 2, 1, 2, 3}, {1, 2, 3, 4, 5}},
      {{SparseFormat::kCsc}, {0, 1, 2, 4, 5}, {0, 1, 0, 2, 2}, {1, 3, 2, 4, 5}},
      {{SparseFormat::kCoo}, {0, 0, 1, 2, 2}, {0, 2, 1, 2, 3}, {1, 2, 3, 4, 5}},
      {{SparseFormat::kBsr, 2}, {0, 2, 3}, {0, 1, 1}, {1, 0, 0, 3, 2, 0, 0, 0, 4, 5, 0, 0}},
      {{SparseFormat::kBsr, 2, Order::kColumnMajor},
       {0, 2, 3},
       {0, 1, 1},
       {1, 0, 0, 3, 2, 0, 0, 0, 4, 0, 5, 0}},
      {{SparseFormat::kBlockedEll, 2},
       {},
       {0, 1, 1, -1},
       {1, 0, 2, 0, 0, 3, 0, 0, 4, 5, 0, 0, 0, 0, 0, 0}},
      {{.format = SparseFormat::kSlicedEll, .slice_size = 2},
       {0, 4, 8},
       {0, 1, 2, -1, 2, -1, 3, -1},
       {1, 3, 2, 0, 4, 0, 5, 0}},
  };
  for (const auto& [spec, offsets, indices, values] : layouts) {
    SCOPED_TRACE(name_of(spec.format));
    const Sparse a = upload<float>(example, spec);
    EXPECT_EQ(download(a.offsets()), offsets);
    EXPECT_EQ(download(a.indices()), indices);
    EXPECT_EQ(download(a.values()), values);
  }
}

TEST_F(SparseMatrixTest, ConversionsKeepEveryValue) {
  for_each_type([&]<class T>() {
    for (int trial = 0; trial < trials(12); ++trial) {
      const Model model = draw.sparse(kElementType<T>, draw.extent(40), draw.extent(70));
      ASSERT_TRUE(
          equals(must(SparseMatrix<T>::from(stream, upload_any<T>(model), draw.format())), model));
    }
  });
}

TEST_F(SparseMatrixTest, ADenseMatrixOfAnyShapeGivesItsNonzerosAlone) {
  for_each_type([&]<class T>() {
    if (simulator::installed() && !std::same_as<T, f16>) return;
    for (const auto& [rows, cols] : {std::pair(3, 4500), {70, 300}, {9000, 1}, {33'000, 2}}) {
      Model model(rows, cols, c64(-0., -0.));
      for (c64& value : model.values)
        value = draw.below(3) == 0 ? draw.value(kElementType<T>) : value;
      for (const Order order : {Order::kRowMajor, Order::kColumnMajor}) {
        const auto a = must(
            SparseMatrix<T>::from_dense(stream, place<T>(model, {order, 1}).template matrix<T>()));
        EXPECT_EQ(a.values().size(), rows * cols - std::ranges::count(model.values, 0.));
        EXPECT_TRUE(equals(a, model));
      }
    }
  });
}

TEST_F(SparseMatrixTest, ArraysOfEitherBaseAreReadAndAnyCorruptionOfThemIsRefused) {
  for (int trial = 0; trial < trials(80); ++trial) {
    const Model model = draw.sparse(ElementType::kC32, draw.extent(20), draw.extent(20));
    const auto a = upload<c32, Index>(model, draw.format());
    SCOPED_TRACE(name_of(a.format()));
    const Index base = draw.below(2);
    std::vector<Index> arrays[] = {download(a.offsets()), download(a.indices())};
    for (auto& array : arrays) {
      for (Index& index : array) index += index >= 0 ? base : 0;
    }
    ASSERT_TRUE(equals(must(rebuild(a, arrays[0], arrays[1], IndexBase(base))), model));

    auto& victim = arrays[draw.below(2)];
    if (victim.empty()) continue;
    const Index wild[] = {-2, 5000, 2'000'000'000, (Index{1} << 32) + 1, INT64_MAX, INT64_MIN};
    victim[draw.below(std::ssize(victim))] = wild[draw.below(std::size(wild))];
    ASSERT_THAT(rebuild(a, arrays[0], arrays[1], IndexBase(base)), FailsWith(kInvalid));
  }
}

TEST_F(SparseMatrixTest, AnErrorNamesTheFirstBadEntry) {
  EXPECT_THAT(csr({0, 1, 3, 4}, {0, 1, 99, 77}),
              FailsWith(kInvalid, "from_csr: entry 2 has column 99, outside the 5 columns"));
  EXPECT_THAT(csr({0, 3, 2, 4}, {0, 1, 2, 3}),
              FailsWith(kInvalid, "offsets[2] is 2, below the one before it, 3"));
  EXPECT_THAT(csr({0, 1, 2, 3}, {0, 1, 2, 3}),
              FailsWith(kInvalid, "offsets[3] is 3, but the indices end at 4"));
  EXPECT_THAT(csr({1, 2, 3, 4}, {1, 2, 3}), FailsWith(kInvalid, "the first offset must be 0"));
  EXPECT_THAT(csr({1, 2, 3, 4}, {1, 0, 3}, IndexBase::kOne),
              FailsWith(kInvalid, "entry 1 has column 0, outside the 5 columns counted from 1"));
  EXPECT_THAT(csr({0, 1, 2, 2}, {0, -1}), FailsWith(kInvalid, "entry 1 has column -1"));
  EXPECT_THAT(Sparse::from_coo(stream, {3, 5, Ints{0, 3}, Ints{0, 0}, Floats(2)}),
              FailsWith(kInvalid, "entry 1 has row 3"));
  EXPECT_THAT(Sparse::from_sliced_ell(stream, {1, 5, 2, Ints{0, 2}, Ints{0, 0}, Floats(2)}),
              FailsWith(kInvalid, "entry 1 lies past the last row"));
  EXPECT_THAT(Sparse::from_sliced_ell(stream, {4, 5, 2, Ints{0, 1, 2}, Ints{0, 0}, Floats(2)}),
              FailsWith(kInvalid, "multiple of 2"));
}

TEST_F(SparseMatrixTest, ImpossibleShapesAndLengthsAreRefused) {
  EXPECT_THAT(csr({0, 1}, {0}), FailsWith(kInvalid, "offsets has 2 elements, this shape needs 4"));
  EXPECT_THAT(Sparse::from_coo(stream, {3, 5, Ints{0}, Ints{0}, Floats(2)}),
              FailsWith(kInvalid, "values has 2 elements"));
  EXPECT_THAT(Sparse::from_coo(stream, {-1, 5}), FailsWith(kInvalid, "below 0"));
  EXPECT_THAT(Sparse::from_coo(stream, {1, Index{1} << 31}), FailsWith(kInvalid, "64-bit"));
  EXPECT_THAT((SparseMatrix<float, Index>::from_coo(stream, {1, Index{1} << 32})),
              FailsWith(ErrorCode::kNotSupported, "limit"));
  EXPECT_THAT(Sparse::from_bsr(stream, {4, 4, 0}), FailsWith(kInvalid, "block_size is 0"));
  EXPECT_THAT(Sparse::from_blocked_ell(stream, {4, 4, 2, Ints{0}, Floats(4)}),
              FailsWith(kInvalid, "not a multiple"));
}

TEST_F(SparseMatrixTest, PositionsNearTheLimitKeepAllTheirBits) {
  using Wide = SparseMatrix<float, Index>;
  const Index last = UINT32_MAX - 1;
  const std::vector<Index> rows{last, 0, last}, cols{last, last, 1};
  const Wide a = must(Wide::from_triplets(stream, {last + 1, last + 1, rows, cols, Floats{1, 2, 3}},
                                          {SparseFormat::kCoo}));
  EXPECT_THAT(download(a.offsets()), ElementsAre(0, last, last));
  EXPECT_THAT(download(a.indices()), ElementsAre(last, 1, last));
  EXPECT_THAT(download(a.values()), ElementsAre(2, 3, 1));
}

TEST_F(SparseMatrixTest, TripletsSumARepeatedPositionAndReadyArraysRefuseIt) {
  const Ints rows{0, 1, 0, 0}, cols{1, 0, 0, 1};
  const Floats values{2, 7, 1, 3};
  for (const SparseFormat format : kFormats) {
    const auto a = must(Sparse::from_triplets(stream, {2, 2, rows, cols, values}, {format, 2}));
    EXPECT_TRUE(equals(a, {2, 2, {1, 5, 7, 0}})) << name_of(format);
  }
  EXPECT_THAT(Sparse::from_coo(stream, {2, 2, rows, cols, values}), FailsWith(kInvalid, "entry 3"));
  EXPECT_THAT(csr({0, 2, 2, 2}, {1, 1}), FailsWith(kInvalid, "from_triplets() sums"));
  EXPECT_THAT(csr({0, 0, 3, 3}, {1, 4, 1}), FailsWith(kInvalid, "entry 2, in column 1, repeats"));
  EXPECT_THAT(Sparse::from_blocked_ell(stream, {1, 4, 1, Ints{2, -1, 2}, Floats(3)}),
              FailsWith(kInvalid, "entry 2"));
}

TEST_F(SparseMatrixTest, OneRepeatAnywhereInShuffledRowsIsFound) {
  for (int trial = 0; trial < trials(20); ++trial) {
    const int length = 2 + int(draw.below(300));
    Ints indices = counting<int>(2 * length, 0);
    std::shuffle(indices.begin(), indices.end(), std::mt19937(trial));
    const auto build = [&] {
      return Sparse::from_csr(stream, {4, 2 * length, Ints{0, length, length, length, 2 * length},
                                       indices, Floats(2 * length)});
    };
    indices.front() = indices.back();  // In another row.
    ASSERT_TRUE(build().ok());
    const Index later = 1 + draw.below(length - 1);
    indices[length + later] = indices[length + draw.below(later)];
    ASSERT_THAT(build(), FailsWith(kInvalid, "entry " + std::to_string(length + later) + ","));
  }
}

TEST_F(SparseMatrixTest, UnsortedArraysKeepTheirOrderForUpdates) {
  const auto columns = must(to_device(stream, Ints{2, 3, 1, 0, 2}));
  auto a = must(Sparse::from_csr(stream, {3, 4, Ints{0, 2, 3, 5}, reversed(columns), Floats(5)}));
  must(a.update_values(stream, Floats{2, 1, 3, 5, 4}));
  EXPECT_TRUE(equals(a, example));
  EXPECT_THAT(a.update_values(stream, Floats(4)), FailsWith(kInvalid, "values has 4 elements"));
}

TEST_F(SparseMatrixTest, TheCallersArraysMayChangeAfterwards) {
  auto columns = must(to_device(stream, Ints{0, 2, 1, 2, 3}));
  const auto a = must(Sparse::from_csr(stream, {3, 4, Ints{0, 2, 3, 5}, columns, counting(5)}));
  must(copy(stream, Ints(5, 2'000'000'000), columns));
  EXPECT_TRUE(equals(a, example));
}

// The hook plays another thread, whose write lands after the nonzeros have been counted.
TEST_F(SparseMatrixTest, ADenseMatrixThatChangesMeanwhileIsReadAtOneMoment) {
  const Placed dense = place<float>(example);
  const Placed ones = place<float>({3, 4, 1});
  static std::function<void()> interfere;
  interfere = [&] { must(copy(stream, ones.matrix<float>(), dense.matrix<float>())); };
  sys::set_fault_hook([](const char* name) {
    if (std::string_view(name) == "running_sum") std::exchange(interfere, nullptr)();
    return false;
  });
  const auto a = Sparse::from_dense(stream, dense.matrix<float>());
  sys::set_fault_hook(nullptr);
  EXPECT_TRUE(dense.holds({{3, 4, 1}}));
  EXPECT_TRUE(equals(*a, example));
}

TEST_F(SparseMatrixTest, AMovedMatrixIsEmptyAndRefused) {
  Sparse a = upload<float>(example);
  const Sparse b = std::move(a);
  // NOLINTBEGIN(bugprone-use-after-move)
  EXPECT_EQ(a.rows(), 0);
  EXPECT_TRUE(a.values().empty());
  EXPECT_THAT(SpmvPlan<float>::create(stream, a), FailsWith(ErrorCode::kExpired, "moved"));
  // NOLINTEND(bugprone-use-after-move)
}

TEST_F(SparseMatrixTest, BuildingIsRefusedInACaptureThatThenGoesOn) {
  const Sparse a = upload<float>(example);
  const Placed dense = place<float>(Model(3, 4));
  const Graph graph = must(Graph::capture(stream, [&] {
    EXPECT_THAT(Sparse::from(stream, a), FailsWith(ErrorCode::kNotCapturable));
    EXPECT_THAT(SpmvPlan<float>::create(stream, a), FailsWith(ErrorCode::kNotCapturable));
    return a.to_dense(stream, dense.matrix<float>());
  }));
  must(graph.replay(stream));
  EXPECT_TRUE(dense.holds({example}));
}

}  // namespace
}  // namespace belay::test
