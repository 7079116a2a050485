// cuSPARSE as a careful user calls it: descriptors, workspace and preprocessing made beforehand.
#pragma once

#include "belay/benchmarks/sparse/matrices.h"
#include "belay/safe/sparse/cusparse.h"

namespace belay::benchmarks {

// Owns what the baselines of one case need. Each takes the operands that its call's number selects.
class Vendor {
 public:
  using Input = detail::sparse::AnyInput;

  static Result<std::shared_ptr<Vendor>> create(Bench& bench, ElementType type);

  // c = a * b: one baseline for each algorithm that accepts it. With one column, it is SpMV.
  std::vector<Baseline> products(const Input& a, const DenseSet& b, const DenseSet& c);
  Result<Runner> spmv(const Input& a, const DenseSet& x, const DenseSet& y, int algorithm);

  Result<Runner> sddmm(const DenseSet& a, const DenseSet& b, const Input& c);

  // With a's lower triangle and a unit diagonal. With one column, it is SpSV.
  Result<Runner> solve(const Input& a, const DenseSet& b, const DenseSet& x);

  // These write into the arrays of `to`, which has the result's structure. The last two also do the
  // vendor's sizing steps each time, which wait.
  Result<Runner> transpose(const Input& from, const Input& to);
  Result<Runner> to_dense(const Input& from, const detail::Region& to);
  Result<Runner> from_dense(const detail::Region& from, const Input& to);
  Result<Runner> square(const Input& from, const Input& to);

 private:
  Vendor(Bench& bench, ElementType type);

  Result<Runner> spmm(const Input& a, const DenseSet& b, const DenseSet& c, int algorithm);

  // These last as long as this object.
  template <auto kDestroy, class Handle, class Create>
  Result<Handle> own(const Create& create);
  Result<sys::cusparseSpMatDescr_t> sparse(const Input& a);
  Result<sys::cusparseDnMatDescr_t> matrix(const detail::Region& dense);
  Result<sys::cusparseDnVecDescr_t> vector(const detail::Region& dense);
  Result<void*> buffer(std::size_t bytes);
  Result<void*> buffer_for(const auto& call, auto query);

  Bench& bench_;
  ElementType type_;
  sys::cudaDataType compute_;
  kernels::Coefficient one_;
  kernels::Coefficient zero_;
  sys::cusparseHandle_t handle_ = nullptr;
  std::vector<std::shared_ptr<void>> owned_;
};

}  // namespace belay::benchmarks
