// Reads the hidden arguments, tests a pointer to LDS for null, and uses the device libraries.
#include <hip/hip_runtime.h>

__device__ static int first(const int *values, int otherwise) { return values ? *values : otherwise; }

extern "C" __global__ void tally(int *out) {
    __shared__ int tile[4];
    unsigned id = blockIdx.x * blockDim.x + threadIdx.x;
    tile[threadIdx.x] = id + gridDim.x;
    __syncthreads();
    out[id] = 100 * first(tile + 3, -1) + (int)powf(id + 1.0f, 2.001f);
    atomicAdd(out + 8, 1);
}
