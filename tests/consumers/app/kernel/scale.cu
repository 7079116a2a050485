// nvcc must see the workspace's headers and defines as the C++ compiler does.
#include "kernel/factor.h"

__global__ void scale(float* x) { x[threadIdx.x] *= APP_FACTOR; }

int main() { return APP_FACTOR == 3 ? 0 : 1; }
