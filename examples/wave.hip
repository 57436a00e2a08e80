// out[i] = sin(i / 2), in HIP.
#include <hip/hip_runtime.h>

extern "C" __global__ void wave(float *out) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = sinf(0.5f * i);
}
