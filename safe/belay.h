// The whole safe layer. Only interop/mdspan.h and interop/dlpack.h are included separately.
#pragma once

#include "belay/safe/blas/blas.h"
#include "belay/safe/core.h"
#include "belay/safe/sparse/sparse.h"
