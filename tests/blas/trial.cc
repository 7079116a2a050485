#include "belay/tests/blas/trial.h"

#include <cstdlib>
#include <cstring>

namespace belay::test {
namespace {

using enum ElementType;

// With huge strides, each operand has a window of this many elements around each of its lines.
constexpr Index kHugeWindow = 128;
constexpr Index kArenaBytes = ((Index{1} << 31) + (1 << 20)) * 8;

Wide load(ElementType type, const std::byte* address) {
  return visit_any_element(type, [&]<class T>() {
    T value;
    std::memcpy(static_cast<void*>(&value), address, sizeof value);
    return Wide(value);
  });
}

void store(ElementType type, std::byte* address, Wide value) {
  visit_any_element(type, [&]<class T>() {
    const T narrow = narrowed<T>(std::integral<T> && std::isnan(value.real()) ? -1 : value);
    std::memcpy(address, &narrow, sizeof narrow);
  });
}

Wide round_to(ElementType type, Wide value) {
  std::byte bytes[sizeof(c64)];
  store(type, bytes, value);
  return load(type, bytes);
}

double epsilon(ElementType type) {
  constexpr double kOfType[] = {0,      0,       0,       0x1p-3,  0x1p-2, 0x1p-10,
                                0x1p-7, 0x1p-23, 0x1p-52, 0x1p-23, 0x1p-52};
  return kOfType[int(type)];
}

// Calls `body(matrix, row, col, address)` with each element's place in the windows' host copies.
void for_each_element(const detail::Dense& dense, std::vector<Operand::Window>& windows,
                      const std::function<void(Index, Index, Index, std::byte*)>& body) {
  for (Index at = 0; at < dense.count * dense.first.size(); ++at) {
    const Index matrix = at / dense.first.size();
    const Index row = at / dense.cols() % dense.rows();
    const Index col = at % dense.cols();
    const std::byte* device =
        dense.first.at(row, col) + matrix * dense.stride * dense.first.element_size;
    auto& window = *std::ranges::find_if(windows, [&](const Operand::Window& w) {
      return device < w.device.unsafe_data() + w.device.size();
    });
    body(matrix, row, col, &window.host.at(device - window.device.unsafe_data()));
  }
}

}  // namespace

Trial::Trial(const Stream& stream, ElementType type, int seed, VectorView<std::byte> arena)
    : stream(stream),
      type(type),
      real_type(type == kC32   ? kF32
                : type == kC64 ? kF64
                               : type),
      random_(seed * 16 + int(type)),
      arena_(arena),
      huge_extent_(std::array{2, 3, 40}[seed % 3]),
      huge_stride_((Index{1} << 31) / (huge_extent_ - 1) + 64) {
  story_ << name_of(type) << ", seed " << seed;
}

Index Trial::between(Index low, Index high) { return low + Index(random_() % (high - low + 1)); }

Index Trial::extent(Index most) {
  if (huge()) return coin(5) ? 1 : huge_extent_;
  if (simulator::installed()) most = std::min(most, std::max<Index>(most / 100, 9));
  return coin(12) ? 0 : coin(8) ? 1 : between(1, coin() ? most : std::max<Index>(most / 8, 4));
}

Index Trial::count(Index most) { return huge() ? 2 : extent(most); }

Table Trial::values(Index rows, Index cols, ElementType of) {
  std::uniform_real_distribution<double> part(-1, 1);
  const double range = of == kI8 ? 127 : of == kI32 ? 0x1p31 : 1;
  return {rows, cols, [&](Index, Index) {
            return round_to(of, {part(random_) * range, is_complex(of) ? part(random_) : 0});
          }};
}

Tables Trial::batch_of(Index count, const std::function<Table()>& make) {
  Tables tables(count);
  std::ranges::generate(tables, make);
  return tables;
}

Table Trial::rounded(const Table& table) const {
  return table.map([&](Wide x) { return round_to(type, x); });
}

Operand Trial::vector(const Table& column, ElementType of, bool adjacent) {
  const Index distance = huge() ? huge_stride_ : coin() ? 1 : between(2, 3);
  const Index increment = adjacent || column.rows < 2 ? 1 : coin(3) ? -distance : distance;
  return place({of, {{.rows = column.rows, .stride = increment}}, {column}});
}

Operand Trial::batch(const Tables& tables, const Table& shape, ElementType of, Order order,
                     bool input) {
  detail::Dense dense{{.rows = shape.rows, .cols = shape.cols, .order = order}, std::ssize(tables)};
  detail::Region& first = dense.first;
  const Index inner = std::max<Index>(first.inner(), 1);
  const bool interleaved = dense.count > 1 && (huge() || coin(5));
  first.stride = coin() ? inner : coin() ? inner + between(1, 5) : (inner + 15) / 16 * 16;
  dense.stride =
      interleaved ? first.stride : first.stride * first.outer() + coin() * between(1, 16);
  if (interleaved) first.stride *= dense.count;
  if (huge()) first.stride = huge_stride_;
  if (first.outer() <= 1 || first.empty()) first.stride = inner;
  if (dense.count <= 1 || first.empty()) dense.stride = 0;
  dense.conjugated = input && is_complex(of) && coin();
  return place({of, dense, tables});
}

Operand Trial::place(Operand operand) {
  detail::Dense& dense = operand.dense;
  detail::Region& first = dense.first;
  const Index size = first.element_size = size_of(operand.type);
  const Index guard = 16 + coin() * between(1, 15);
  const Index reach = first.empty() ? 0 : (first.outer() - 1) * std::abs(first.stride);
  const auto open = [&](VectorView<std::byte> memory, Index offset, Index elements) {
    operand.windows.push_back({must(slice(memory, {.offset = offset, .size = elements * size})),
                               std::vector(elements * size, std::byte{0xff})});
  };
  if (huge() && reach >= huge_stride_) {
    for (Index line = 0; line <= reach / huge_stride_; ++line) {
      open(arena_, arena_used_ + line * huge_stride_ * size, kHugeWindow);
    }
    arena_used_ += kHugeWindow * Index{sizeof(c64)};
  } else {
    // Sometimes nothing follows, so that a memory checker sees a read past the end.
    const Index elements = guard + dense.count * dense.stride -
                           (dense.count > 0 ? dense.stride : 0) + reach + first.inner() +
                           coin() * 16;
    open(owners_.emplace_back(
             must(Vector<std::byte>::unsafe_uninitialized(stream, elements * size))),
         0, elements);
  }
  const detail::Region& memory = operand.windows.front().device.unsafe_region();
  first.stamp = memory.stamp;
  first.data = memory.data + (guard + (first.stride < 0 ? reach : 0)) * size;
  story_ << "\n  " << dense.count << " of " << first.rows << 'x' << first.cols << ' '
         << name_of(operand.type) << (first.row_major() ? " by rows" : " by columns")
         << (dense.conjugated ? ", conjugated" : "") << ", ld " << first.stride << ", stride "
         << dense.stride << ", offset " << guard;

  for_each_element(dense, operand.windows, [&](Index matrix, Index row, Index col, std::byte* at) {
    const Wide value = operand.tables[matrix](row, col);
    store(operand.type, at, dense.conjugated ? std::conj(value) : value);
  });
  for (const auto& [device, host] : operand.windows) must(copy(stream, host, device));
  return operand;
}

Factor Trial::factor(Wide value, ElementType of) {
  story_ << "\n  scalar " << value;
  if (!coin(3)) return {value};
  return {value, vector(filled(1, 1, value), of).dense.first};
}

Factor Trial::factor(bool real) {
  const ElementType of = scalar_type(real ? real_type : type);
  return factor(round_to(of, values(1, 1, of)(0, 0) * (of == kI32 ? 1.0L : 2.0L)), of);
}

Update Trial::update(bool real_alpha, bool real_beta) {
  return {factor(real_alpha),
          coin(4) ? factor(0, scalar_type(real_beta ? real_type : type)) : factor(real_beta)};
}

double Trial::slack_for(Index depth) const {
  return epsilon(scalar_type(type)) * double(32 + 2 * depth);
}

void Trial::expect_near(Wide actual, Wide expected, Index depth) {
  EXPECT_LE(std::abs(actual - expected), slack_for(depth) + 16 * epsilon(type) * std::abs(expected))
      << actual << " is not " << expected << " for " << story_.str();
}

void Trial::expect(const Operand& operand, const Tables& expected, double slack) {
  std::vector<Operand::Window> windows = operand.windows;
  for (auto& [device, host] : windows) must(copy(stream, device, host));
  bool right = true;
  for_each_element(operand.dense, windows, [&](Index matrix, Index row, Index col, std::byte* at) {
    const Wide actual = load(operand.type, at);
    const Wide wanted = expected[matrix](row, col);
    std::memset(at, 0xff, size_of(operand.type));
    const bool near = std::abs(actual - wanted) <=
                      (slack == kExact ? 0 : slack + 2 * epsilon(operand.type) * std::abs(wanted));
    if (near || (std::isnan(actual.real()) && std::isnan(wanted.real())) ||
        !std::exchange(right, false))
      return;
    ADD_FAILURE() << "element (" << row << ", " << col << ") of matrix " << matrix << " is "
                  << actual << ", not " << wanted << " for " << story_.str();
  });
  for (const Operand::Window& window : windows) {
    EXPECT_EQ(std::ranges::count(window.host, std::byte{0xff}), std::ssize(window.host))
        << "a guard changed for " << story_.str();
  }
}

void PropertyTest::SetUp() {
  if (GetParam() == Strides::kOrdinary) return;
  BELAY_SKIP_WITHOUT_GPU();
  if (context.device().memory_bytes < 2 * kArenaBytes) GTEST_SKIP() << "needs a GPU of 35 GB";
  arena_ = must(Vector<std::byte>::unsafe_uninitialized(stream, kArenaBytes));
}

void PropertyTest::run(ElementType type, int rounds, detail::FunctionRef<void(Trial&)> body) {
  if (GetParam() == Strides::kBeyond32Bits && size_of(type) > 8) return;
  if (GetParam() == Strides::kOrdinary && !simulator::installed()) rounds *= 3;
  if (const char* most = std::getenv("BELAY_TEST_ROUNDS")) rounds = std::stoi(most);
  for (int seed = 0; seed < rounds && !HasFailure(); ++seed) {
    Trial trial(stream, type, seed, arena_);
    try {
      body(trial);
    } catch (const std::exception& error) {
      FAIL() << error.what() << " for " << trial.story();
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Dense, PropertyTest,
                         testing::Values(Strides::kOrdinary, Strides::kBeyond32Bits),
                         [](const auto& info) {
                           return info.param == Strides::kOrdinary ? "Ordinary"
                                                                   : "StridesBeyond32Bits";
                         });

}  // namespace belay::test
