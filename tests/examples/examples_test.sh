#!/bin/bash
# Runs the programs in ./examples on inputs whose answers are known.
set -u
spectral_norm=examples/spectral_norm
conjugate_gradient=examples/conjugate_gradient
export BUILD_WORKING_DIRECTORY=$TEST_TMPDIR
[[ ${BELAY_TEST_DEVICE-} == simulator ]] && export CUDA_VISIBLE_DEVICES=

# expect STATUS TEXT COMMAND...
expect() {
  local output status
  output=$("${@:3}" 2>&1)
  status=$?
  [[ $status == "$1" && $output == *"$2"* ]] && return
  echo "${*:3}: expected status $1 and '$2', got status $status and: $output"
  exit 1
}

# matrix KIND LINE...
matrix() {
  printf '%s\n' "%%MatrixMarket matrix coordinate $1" "${@:2}" >"$TEST_TMPDIR/a.mtx"
}

expect 0 'spectral norm: 7.93189' "$spectral_norm" # 4 + 4 cos(pi / 17)
expect 0 'true residual: ' "$conjugate_gradient"
CUDA_VISIBLE_DEVICES='' expect 0 'device: belay simulator' "$conjugate_gradient"

matrix 'complex general' '1 3 2' '1 1 3e200 0' '1 3 0 4e200'
expect 0 'spectral norm: 5e+200' "$spectral_norm" a.mtx
expect 1 'must be real and square' "$conjugate_gradient" a.mtx

matrix 'real general' '2 0 0'
expect 0 'spectral norm: 0' "$spectral_norm" a.mtx

matrix 'real skew-symmetric' '2 2 1' '2 1 1'
expect 1 'did not converge' "$conjugate_gradient" a.mtx

matrix 'real general' '2 2 1' '1 x 1'
expect 1 "a.mtx:3: column 'x'" "$spectral_norm" a.mtx
expect 1 'missing.mtx: No such file' "$spectral_norm" missing.mtx
expect 2 'usage: spectral_norm' "$spectral_norm" --help

expect 0 '2097152 of 2097152 values doubled' examples/overlap
expect 0 $'inputs of -1 score -0.5\ninputs of 3 score 2' examples/mlp

CUDA_VISIBLE_DEVICES='' expect 1 'libcusparse.so' examples/doctor
BELAY_CUBLAS_LIBRARY=/nowhere expect 1 'Install it, or name its file' examples/doctor
stub=$(examples/doctor | sed -n 's,^runtime: .* from \(.*\)/.*,\1/stubs/libcuda.so,p')
if [[ -e $stub ]]; then
  ln -sf "$stub" "$TEST_TMPDIR/libcuda.so.1"
  LD_LIBRARY_PATH=$TEST_TMPDIR:${LD_LIBRARY_PATH-} expect 1 "stubs folder" examples/doctor
else
  echo 'SKIPPED: this toolkit has no stub of the driver'
fi
if [[ $(examples/mlp) == *'belay simulator'* ]]; then
  echo 'SKIPPED: custom_kernel and a healthy doctor need a GPU'
else
  expect 0 'sum of squares: 30' examples/custom_kernel
  expect 0 'MiB, works' examples/doctor
fi
