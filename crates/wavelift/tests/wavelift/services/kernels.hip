// Uses the services as HIP's headers do, without needing those.
#define __global__ extern "C" __attribute__((global))
#define __device__ __attribute__((device))
typedef unsigned long long u64;

extern "C" {
__device__ int printf(const char *, ...);
__device__ u64 __ockl_fprintf_stderr_begin();
__device__ u64 __ockl_fprintf_append_string_n(u64, const char *, u64, unsigned);
__device__ u64 __ockl_dm_alloc(u64);
__device__ void __ockl_dm_dealloc(u64);
__device__ void __ockl_grid_sync();
__device__ int __ockl_grid_is_valid();
}

static __device__ unsigned id() { return __builtin_amdgcn_workgroup_id_x() * 96 + __builtin_amdgcn_workitem_id_x(); }

__global__ void print(int *lengths) {
    if (id() % 3 != 0)
        lengths[id()] = printf("%3u: %s %.2f %lld %*c and enough text for a second packet to be needed\n", id(),
                               id() % 2 ? "odd" : "even", id() / 4.0f, -5000000000LL, 2, 'x');
}

__global__ void fail(int *) {
    const char message[] = "k.hip:3: assertion failed\n";
    if (id() == 100) {
        __ockl_fprintf_append_string_n(__ockl_fprintf_stderr_begin(), message, sizeof message, 1);
        __builtin_trap();
    }
}

// Two sizes come from slabs, and one straight from the host.
static __device__ unsigned words() { return id() % 3 == 0 ? 100 : id() % 3 == 1 ? 700 : 1000; }

__global__ void allocate(unsigned **blocks) {
    unsigned *block = blocks[id()] = (unsigned *)__ockl_dm_alloc(4 * words());
    block[0] = block[words() - 1] = id();
}

__global__ void release(unsigned **blocks) {
    unsigned *block = blocks[id()];
    blocks[id()] = (unsigned *)(u64)(block[0] + block[words() - 1]);
    __ockl_dm_dealloc((u64)block);
}

// In each of three rounds, a work-item takes the value of its like in the next workgroup.
__global__ void rotate(unsigned *values) {
    unsigned value = id();
    for (int round = 0; round < 3; round++) {
        values[id()] = value;
        __ockl_grid_sync();
        value = values[(id() + 96) % 384];
        __ockl_grid_sync();
    }
    values[id()] = value * __ockl_grid_is_valid();
}
