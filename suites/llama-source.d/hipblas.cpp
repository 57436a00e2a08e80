// The part of hipBLAS that ggml calls, computed on the CPU. Debian's hipBLAS unpacks to gigabytes, and wavelift did not
// compile its code. With this one, ggml's own kernels before and after such a call are still tested.
// Matrices are stored by columns. Sums are made in float.

#include <hip/hip_runtime_api.h>
#include <hipblas/hipblas.h>

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

namespace {

using Type = hipblasDatatype_t;

void require(bool holds, const char *what) {
    if (!holds) {
        std::fprintf(stderr, "error: the suite's hipBLAS needs %s\n", what);
        std::abort();
    }
}

void copy(void *to, const void *from, size_t bytes, hipMemcpyKind kind) {
    require(hipDeviceSynchronize() == hipSuccess && hipMemcpy(to, from, bytes, kind) == hipSuccess, "a working device");
}

size_t size_of(Type type) {
    require(type == HIPBLAS_R_32F || type == HIPBLAS_R_16F || type == HIPBLAS_R_16B, "f32, f16 or bf16");
    return type == HIPBLAS_R_32F ? 4 : 2;
}

float decode(const void *from, Type type) {
    uint32_t bits = 0;
    std::memcpy(&bits, from, size_of(type));
    if (type == HIPBLAS_R_16F) return __builtin_bit_cast(_Float16, uint16_t(bits));
    return __builtin_bit_cast(float, type == HIPBLAS_R_16B ? bits << 16 : bits);
}

void encode(void *to, Type type, float value) {
    uint32_t bits = __builtin_bit_cast(uint32_t, value);
    if (type == HIPBLAS_R_16F) bits = __builtin_bit_cast(uint16_t, _Float16(value));
    if (type == HIPBLAS_R_16B) bits = std::isnan(value) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    std::memcpy(to, &bits, size_of(type));
}

// A matrix on the device.
struct Matrix {
    const void *start;
    Type type;
    int column_stride;

    Matrix moved_by(int64_t elements) const {
        return {static_cast<const char *>(start) + elements * int64_t(size_of(type)), type, column_stride};
    }

    // The matrix, or its transpose, which then has so many rows and columns.
    std::vector<float> read(size_t rows, size_t columns, hipblasOperation_t operation = HIPBLAS_OP_N) const {
        std::vector<float> values(rows * columns);
        if (values.empty()) return values;
        size_t down = 1, across = column_stride, size = size_of(type);
        if (operation != HIPBLAS_OP_N) std::swap(down, across);
        std::vector<char> bytes(((rows - 1) * down + (columns - 1) * across + 1) * size);
        copy(bytes.data(), start, bytes.size(), hipMemcpyDeviceToHost);
        for (size_t column = 0; column < columns; column++)
            for (size_t row = 0; row < rows; row++)
                values[column * rows + row] = decode(&bytes[(row * down + column * across) * size], type);
        return values;
    }

    void write(size_t rows, size_t columns, const std::vector<float> &values) const {
        std::vector<char> bytes(rows * size_of(type));
        for (size_t column = 0; column < columns; column++) {
            for (size_t row = 0; row < rows; row++) encode(&bytes[row * size_of(type)], type, values[column * rows + row]);
            copy(const_cast<void *>(moved_by(column * column_stride).start), bytes.data(), bytes.size(), hipMemcpyHostToDevice);
        }
    }
};

// An entry of an array of pointers on the device.
const void *entry(const void *pointers, int index) {
    const void *pointer;
    copy(&pointer, static_cast<const void *const *>(pointers) + index, sizeof pointer, hipMemcpyDeviceToHost);
    return pointer;
}

// c = alpha * a * b + beta * c
void multiply(hipblasOperation_t on_a, hipblasOperation_t on_b, size_t m, size_t n, size_t k, float alpha, Matrix a, Matrix b,
              float beta, Matrix c) {
    std::vector<float> left = a.read(m, k, on_a), right = b.read(k, n, on_b), sums(m * n);
    std::vector<float> old = beta == 0 ? sums : c.read(m, n);
    for (size_t column = 0; column < n; column++)
        for (size_t inner = 0; inner < k; inner++)
            for (size_t row = 0; row < m; row++) sums[column * m + row] += left[inner * m + row] * right[column * k + inner];
    for (size_t index = 0; index < sums.size(); index++) sums[index] = alpha * sums[index] + beta * old[index];
    c.write(m, n, sums);
}

} // namespace

// Each call waits for the whole device, so a handle has nothing to keep.
hipblasStatus_t hipblasCreate(hipblasHandle_t *handle) {
    static char only;
    *handle = &only;
    return HIPBLAS_STATUS_SUCCESS;
}

hipblasStatus_t hipblasDestroy(hipblasHandle_t) { return HIPBLAS_STATUS_SUCCESS; }

hipblasStatus_t hipblasSetStream(hipblasHandle_t, hipStream_t) { return HIPBLAS_STATUS_SUCCESS; }

hipblasStatus_t hipblasGemmStridedBatchedEx(hipblasHandle_t, hipblasOperation_t on_a, hipblasOperation_t on_b, int m, int n, int k,
                                            const void *alpha, const void *a, Type a_type, int lda, hipblasStride a_step,
                                            const void *b, Type b_type, int ldb, hipblasStride b_step, const void *beta, void *c,
                                            Type c_type, int ldc, hipblasStride c_step, int count, Type scalar_type,
                                            hipblasGemmAlgo_t) {
    for (int i = 0; i < count; i++)
        multiply(on_a, on_b, m, n, k, decode(alpha, scalar_type), Matrix{a, a_type, lda}.moved_by(i * a_step),
                 Matrix{b, b_type, ldb}.moved_by(i * b_step), decode(beta, scalar_type), Matrix{c, c_type, ldc}.moved_by(i * c_step));
    return HIPBLAS_STATUS_SUCCESS;
}

hipblasStatus_t hipblasGemmBatchedEx(hipblasHandle_t, hipblasOperation_t on_a, hipblasOperation_t on_b, int m, int n, int k,
                                     const void *alpha, const void *a[], Type a_type, int lda, const void *b[], Type b_type, int ldb,
                                     const void *beta, void *c[], Type c_type, int ldc, int count, Type scalar_type,
                                     hipblasGemmAlgo_t) {
    for (int i = 0; i < count; i++)
        multiply(on_a, on_b, m, n, k, decode(alpha, scalar_type), {entry(a, i), a_type, lda}, {entry(b, i), b_type, ldb},
                 decode(beta, scalar_type), {entry(c, i), c_type, ldc});
    return HIPBLAS_STATUS_SUCCESS;
}

hipblasStatus_t hipblasGemmEx(hipblasHandle_t, hipblasOperation_t on_a, hipblasOperation_t on_b, int m, int n, int k,
                              const void *alpha, const void *a, Type a_type, int lda, const void *b, Type b_type, int ldb,
                              const void *beta, void *c, Type c_type, int ldc, Type scalar_type, hipblasGemmAlgo_t) {
    multiply(on_a, on_b, m, n, k, decode(alpha, scalar_type), {a, a_type, lda}, {b, b_type, ldb}, decode(beta, scalar_type),
             {c, c_type, ldc});
    return HIPBLAS_STATUS_SUCCESS;
}

constexpr Type F32 = HIPBLAS_R_32F;

hipblasStatus_t hipblasSgemm(hipblasHandle_t, hipblasOperation_t on_a, hipblasOperation_t on_b, int m, int n, int k,
                             const float *alpha, const float *a, int lda, const float *b, int ldb, const float *beta, float *c,
                             int ldc) {
    multiply(on_a, on_b, m, n, k, *alpha, {a, F32, lda}, {b, F32, ldb}, *beta, {c, F32, ldc});
    return HIPBLAS_STATUS_SUCCESS;
}

hipblasStatus_t hipblasSgemmBatched(hipblasHandle_t, hipblasOperation_t on_a, hipblasOperation_t on_b, int m, int n, int k,
                                    const float *alpha, const float *const a[], int lda, const float *const b[], int ldb,
                                    const float *beta, float *const c[], int ldc, int count) {
    for (int i = 0; i < count; i++)
        multiply(on_a, on_b, m, n, k, *alpha, {entry(a, i), F32, lda}, {entry(b, i), F32, ldb}, *beta, {entry(c, i), F32, ldc});
    return HIPBLAS_STATUS_SUCCESS;
}

hipblasStatus_t hipblasSgemmStridedBatched(hipblasHandle_t handle, hipblasOperation_t on_a, hipblasOperation_t on_b, int m, int n,
                                           int k, const float *alpha, const float *a, int lda, long long a_step, const float *b,
                                           int ldb, long long b_step, const float *beta, float *c, int ldc, long long c_step,
                                           int count) {
    return hipblasGemmStridedBatchedEx(handle, on_a, on_b, m, n, k, alpha, a, F32, lda, a_step, b, F32, ldb, b_step, beta, c, F32,
                                       ldc, c_step, count, F32, HIPBLAS_GEMM_DEFAULT);
}

// Solves x * a = alpha * b for an upper triangle a, and puts x in the place of b.
hipblasStatus_t hipblasStrsmBatched(hipblasHandle_t, hipblasSideMode_t side, hipblasFillMode_t fill, hipblasOperation_t on_a,
                                    hipblasDiagType_t diagonal, int m, int n, const float *alpha, const float *const a[], int lda,
                                    float *const b[], int ldb, int count) {
    if (side != HIPBLAS_SIDE_RIGHT || fill != HIPBLAS_FILL_MODE_UPPER || on_a != HIPBLAS_OP_N || diagonal != HIPBLAS_DIAG_NON_UNIT)
        return HIPBLAS_STATUS_NOT_SUPPORTED;
    for (int i = 0; i < count; i++) {
        Matrix solution{entry(b, i), F32, ldb};
        std::vector<float> triangle = Matrix{entry(a, i), F32, lda}.read(n, n), x = solution.read(m, n);
        for (int column = 0; column < n; column++)
            for (int row = 0; row < m; row++) {
                float rest = *alpha * x[column * m + row];
                for (int known = 0; known < column; known++) rest -= x[known * m + row] * triangle[column * n + known];
                x[column * m + row] = rest / triangle[column * n + column];
            }
        solution.write(m, n, x);
    }
    return HIPBLAS_STATUS_SUCCESS;
}
