// A whole HIP program. Build it with `wavelift hipcc`, and run it with `wavelift exec`.
// With -DNO_BARRIER it has a race, which the emulator reports.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int BINS = 4;

__global__ void histogram(const int *values, int count, int *bins) {
    __shared__ int local[BINS];
    if (threadIdx.x < BINS) local[threadIdx.x] = 0;
    __syncthreads();
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) atomicAdd(&local[values[i] % BINS], 1);
#ifndef NO_BARRIER
    __syncthreads();
#endif
    if (threadIdx.x < BINS) atomicAdd(&bins[threadIdx.x], local[threadIdx.x]);
    if (i == 0) printf("%d values\n", count);
}

static void check(hipError_t status) {
    if (status == hipSuccess) return;
    fprintf(stderr, "%s\n", hipGetErrorString(status));
    exit(1);
}

int main() {
    std::vector<int> squares(1000);
    for (int i = 0; i < 1000; i++) squares[i] = i * i;
    int *values, *bins, result[BINS];
    check(hipMalloc(&values, squares.size() * sizeof(int)));
    check(hipMalloc(&bins, sizeof result));
    check(hipMemcpy(values, squares.data(), squares.size() * sizeof(int), hipMemcpyHostToDevice));
    check(hipMemset(bins, 0, sizeof result));
    histogram<<<4, 256>>>(values, squares.size(), bins);
    check(hipMemcpy(result, bins, sizeof result, hipMemcpyDeviceToHost));
    printf("%d %d %d %d\n", result[0], result[1], result[2], result[3]);
    check(hipFree(values));
    check(hipFree(bins));
}
