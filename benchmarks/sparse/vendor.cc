#include "belay/benchmarks/sparse/vendor.h"

#include "belay/safe/core/vector.h"

namespace belay::benchmarks {
namespace {

using namespace detail::sparse;
using namespace sys;

cusparseOperation_t op_of(const AnyInput& a) {
  return a.transposed ? CUSPARSE_OPERATION_TRANSPOSE : CUSPARSE_OPERATION_NON_TRANSPOSE;
}

}  // namespace

Vendor::Vendor(Bench& bench, ElementType type)
    : bench_(bench),
      type_(type),
      compute_(vendor_type(scalar_type(type))),
      one_(kernels::whole_scalar(type, 1)) {}

Result<std::shared_ptr<Vendor>> Vendor::create(Bench& bench, ElementType type) {
  std::shared_ptr<Vendor> vendor(new Vendor(bench, type));
  BELAY_TRY(vendor->handle_, vendor->own<cusparseDestroy, cusparseHandle_t>(cusparseCreate));
  BELAY_TRY(cusparseSetStream(vendor->handle_, bench.stream.native_handle()));
  return vendor;
}

Result<cusparseSpMatDescr_t> Vendor::sparse(const Input& a) {
  return own<cusparseDestroySpMat, cusparseSpMatDescr_t>(
      [&](auto* out) { return describe(a.storage->pattern, a.storage->value_array(), out); });
}

Result<cusparseDnMatDescr_t> Vendor::matrix(const detail::Region& dense) {
  return own<cusparseDestroyDnMat, cusparseDnMatDescr_t>([&](auto* out) {
    return cusparseCreateDnMat(out, dense.rows, dense.cols, dense.stride, dense.data,
                               vendor_type(type_),
                               dense.row_major() ? CUSPARSE_ORDER_ROW : CUSPARSE_ORDER_COL);
  });
}

Result<cusparseDnVecDescr_t> Vendor::vector(const detail::Region& dense) {
  return own<cusparseDestroyDnVec, cusparseDnVecDescr_t>([&](auto* out) {
    return cusparseCreateDnVec(out, dense.rows, dense.data, vendor_type(type_));
  });
}

Result<void*> Vendor::buffer(std::size_t bytes) {
  BELAY_TRY(auto memory, Vector<std::byte>::zeros(bench_.stream, Index(bytes)));
  void* data = memory.view().unsafe_data();
  owned_.push_back(std::make_shared<Vector<std::byte>>(std::move(memory)));
  return data;
}

Result<Runner> Vendor::spmv(const Input& a, const DenseSet& x, const DenseSet& y, int algorithm) {
  BELAY_TRY(const auto matrix, sparse(a));
  BELAY_TRY(const auto in, vector(x[0]));
  BELAY_TRY(const auto out, vector(y[0]));
  const auto call = [=, this, op = op_of(a)](auto function, auto* last) {
    return function(handle_, op, one_.value, matrix, in, zero_.value, out, compute_,
                    cusparseSpMVAlg_t(algorithm), last);
  };
  BELAY_TRY(void* workspace, buffer_for(call, cusparseSpMV_bufferSize));
  BELAY_TRY(call(cusparseSpMV_preprocess, workspace));
  return Runner([=, &x, &y](int i) -> Result<> {
    BELAY_TRY(cusparseDnVecSetValues(in, x[i].data));
    BELAY_TRY(cusparseDnVecSetValues(out, y[i].data));
    return call(cusparseSpMV, workspace);
  });
}

Result<Runner> Vendor::spmm(const Input& a, const DenseSet& b, const DenseSet& c, int algorithm) {
  BELAY_TRY(const auto left, sparse(a));
  const Index batch = c[0].rows / a.rows();
  BELAY_TRY(const auto in, matrix(b[0].block({0, 0, a.cols(), b[0].cols})));
  BELAY_TRY(const auto out, matrix(c[0].block({0, 0, a.rows(), c[0].cols})));
  if (batch > 1) {
    BELAY_TRY(cusparseCsrSetStridedBatch(left, batch, 0, 0));
    BELAY_TRY(cusparseDnMatSetStridedBatch(in, batch, b[0].size() / batch));
    BELAY_TRY(cusparseDnMatSetStridedBatch(out, batch, c[0].size() / batch));
  }
  const auto call = [=, this, op = op_of(a)](auto function, auto* last) {
    return function(handle_, op, kPlain, one_.value, left, in, zero_.value, out, compute_,
                    cusparseSpMMAlg_t(algorithm), last);
  };
  BELAY_TRY(void* workspace, buffer_for(call, cusparseSpMM_bufferSize));
  BELAY_TRY(call(cusparseSpMM_preprocess, workspace));
  return Runner([=, &b, &c](int i) -> Result<> {
    BELAY_TRY(cusparseDnMatSetValues(in, b[i].data));
    BELAY_TRY(cusparseDnMatSetValues(out, c[i].data));
    return call(cusparseSpMM, workspace);
  });
}

std::vector<Baseline> Vendor::products(const Input& a, const DenseSet& b, const DenseSet& c) {
  SpmmProblem problem{a, a.rows(), a.cols(), type_, {.cols = c[0].cols, .vendor_algorithm = 1}};
  std::vector<Baseline> baselines;
  for (int& number = problem.spec.vendor_algorithm; vendor_algorithm(problem) >= 0; ++number) {
    const int algorithm = vendor_algorithm(problem);
    const auto run = is_spmv(problem) ? spmv(a, b, c, algorithm) : spmm(a, b, c, algorithm);
    if (run) baselines.push_back({"ALG" + std::to_string(number), *run});
  }
  return baselines;
}

Result<Runner> Vendor::sddmm(const DenseSet& a, const DenseSet& b, const Input& c) {
  BELAY_TRY(const auto left, matrix(a[0]));
  BELAY_TRY(const auto right, matrix(b[0]));
  BELAY_TRY(const auto out, sparse(c));
  const auto call = [=, this](auto function, auto* last) {
    return function(handle_, kPlain, kPlain, one_.value, left, right, zero_.value, out, compute_,
                    CUSPARSE_SDDMM_ALG_DEFAULT, last);
  };
  BELAY_TRY(void* workspace, buffer_for(call, cusparseSDDMM_bufferSize));
  BELAY_TRY(call(cusparseSDDMM_preprocess, workspace));
  return Runner([=, &a, &b](int i) -> Result<> {
    BELAY_TRY(cusparseDnMatSetValues(left, a[i].data));
    BELAY_TRY(cusparseDnMatSetValues(right, b[i].data));
    return call(cusparseSDDMM, workspace);
  });
}

Result<Runner> Vendor::solve(const Input& a, const DenseSet& b, const DenseSet& x) {
  BELAY_TRY(const auto left, sparse(a));
  auto fill = CUSPARSE_FILL_MODE_LOWER;
  auto diagonal = CUSPARSE_DIAG_TYPE_UNIT;
  BELAY_TRY(cusparseSpMatSetAttribute(left, CUSPARSE_SPMAT_FILL_MODE, &fill, sizeof fill));
  BELAY_TRY(cusparseSpMatSetAttribute(left, CUSPARSE_SPMAT_DIAG_TYPE, &diagonal, sizeof diagonal));
  const auto prepare = [&](auto call, auto query, auto analyse, auto solve) -> Result<Runner> {
    BELAY_TRY(void* workspace, buffer_for(call, query));
    BELAY_TRY(call(analyse, workspace));
    return Runner([=](int) { return call(solve); });
  };
  if (x[0].cols == 1) {
    BELAY_TRY(const auto in, vector(b[0]));
    BELAY_TRY(const auto out, vector(x[0]));
    BELAY_TRY(const auto state,
              own<cusparseSpSV_destroyDescr, cusparseSpSVDescr_t>(cusparseSpSV_createDescr));
    const auto call = [=, this](auto function, auto... last) {
      return function(handle_, kPlain, one_.value, left, in, out, compute_,
                      CUSPARSE_SPSV_ALG_DEFAULT, state, last...);
    };
    return prepare(call, cusparseSpSV_bufferSize, cusparseSpSV_analysis, cusparseSpSV_solve);
  }
  BELAY_TRY(const auto in, matrix(b[0]));
  BELAY_TRY(const auto out, matrix(x[0]));
  BELAY_TRY(const auto state,
            own<cusparseSpSM_destroyDescr, cusparseSpSMDescr_t>(cusparseSpSM_createDescr));
  const auto call = [=, this](auto function, auto... last) {
    return function(handle_, kPlain, kPlain, one_.value, left, in, out, compute_,
                    CUSPARSE_SPSM_ALG_DEFAULT, state, last...);
  };
  return prepare(call, cusparseSpSM_bufferSize, cusparseSpSM_analysis, cusparseSpSM_solve);
}

}  // namespace belay::benchmarks
