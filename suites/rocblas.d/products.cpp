// C = alpha * op(A) * op(B) + beta * C through rocblas_gemm_ex, for each type, transposition and shape.
// The elements are -1, 0 and 1, so every sum is exact in every type, and the results must equal the CPU's.

#include <hip/hip_runtime_api.h>
#include <rocblas/rocblas.h>

#include <bit>
#include <complex>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

namespace {

using Exact = std::complex<double>;

struct Shape {
    int m, n, k;
};
// One tile, ragged edges, and several tiles. bfloat16 has the integers up to 256, which no result passes.
constexpr Shape SHAPES[] = {{16, 16, 16}, {37, 23, 51}, {160, 96, 120}};
constexpr double ALPHA = 2, BETA = -1;
// Elements after each column, which must be neither used nor changed.
constexpr int GAP = 4;

std::mt19937 generator;
int passed, failed;

void require(bool holds, const char *what) {
    if (!holds) {
        std::printf("error: %s failed\n", what);
        std::exit(1);
    }
}

template <class T> struct Element {
    static T from(Exact value) { return T(float(value.real())); }
    static Exact to(T value) { return double(value); }
};
template <> struct Element<rocblas_bfloat16> {
    static rocblas_bfloat16 from(Exact value) { return {uint16_t(std::bit_cast<uint32_t>(float(value.real())) >> 16)}; }
    static Exact to(rocblas_bfloat16 value) { return std::bit_cast<float>(uint32_t(value.data) << 16); }
};
template <class T> struct Element<std::complex<T>> {
    static std::complex<T> from(Exact value) { return std::complex<T>(value); }
    static Exact to(std::complex<T> value) { return value; }
};

// A random matrix, stored by columns, with a copy on the device.
template <class T> struct Matrix {
    int stride;
    std::vector<T> host;
    void *device;

    Matrix(int rows, int columns) : stride(rows + GAP), host(stride * columns) {
        auto digit = [] { return double(generator() % 3) - 1; };
        for (T &element : host) element = Element<T>::from({digit(), digit()});
        require(hipMalloc(&device, bytes()) == hipSuccess, "hipMalloc");
        require(hipMemcpy(device, host.data(), bytes(), hipMemcpyHostToDevice) == hipSuccess, "the upload");
    }
    Matrix(const Matrix &) = delete;
    ~Matrix() { require(hipFree(device) == hipSuccess, "hipFree"); }

    size_t bytes() const { return host.size() * sizeof(T); }
    Exact at(int row, int column, bool transposed = false) const {
        return Element<T>::to(transposed ? host[row * stride + column] : host[column * stride + row]);
    }
};

struct Types {
    const char *name;
    rocblas_datatype in, out, sum;
};

template <class In, class Out, class Sum>
void check(rocblas_handle handle, Types types, Shape shape, bool turn_a, bool turn_b) {
    auto [m, n, k] = shape;
    Matrix<In> a(turn_a ? k : m, turn_a ? m : k), b(turn_b ? n : k, turn_b ? k : n);
    Matrix<Out> c(m, n);
    Sum alpha = Element<Sum>::from(ALPHA), beta = Element<Sum>::from(BETA);
    auto operation = [](bool turn) { return turn ? rocblas_operation_transpose : rocblas_operation_none; };
    rocblas_status status = rocblas_gemm_ex(handle, operation(turn_a), operation(turn_b), m, n, k, &alpha, a.device,
                                            types.in, a.stride, b.device, types.in, b.stride, &beta, c.device, types.out,
                                            c.stride, c.device, types.out, c.stride, types.sum,
                                            rocblas_gemm_algo_standard, 0, 0);
    std::vector<Out> result(c.host.size());
    require(hipMemcpy(result.data(), c.device, c.bytes(), hipMemcpyDeviceToHost) == hipSuccess, "the product");

    int wrong = 0;
    for (int column = 0; column < n; column++) {
        for (int row = 0; row < c.stride; row++) {
            Exact expected = c.at(row, column), sum = 0;
            if (row < m) {
                for (int i = 0; i < k; i++) sum += a.at(row, i, turn_a) * b.at(i, column, turn_b);
                expected = ALPHA * sum + BETA * expected;
            }
            wrong += Element<Out>::to(result[column * c.stride + row]) != expected;
        }
    }
    bool is_right = status == rocblas_status_success && !wrong;
    (is_right ? passed : failed)++;
    if (!is_right) {
        std::printf("failed: %s %c%c %dx%dx%d: %s, %d wrong elements\n", types.name, "NT"[turn_a], "NT"[turn_b], m, n, k,
                    rocblas_status_to_string(status), wrong);
    }
}

template <class In, class Out = In, class Sum = In> void check_all(rocblas_handle handle, Types types) {
    for (Shape shape : SHAPES) {
        for (int turns = 0; turns < 4; turns++) check<In, Out, Sum>(handle, types, shape, turns & 1, turns & 2);
    }
}

} // namespace

int main() {
    rocblas_handle handle;
    require(rocblas_create_handle(&handle) == rocblas_status_success, "rocblas_create_handle");
    auto f16 = rocblas_datatype_f16_r, bf16 = rocblas_datatype_bf16_r, f32 = rocblas_datatype_f32_r;
    auto f64 = rocblas_datatype_f64_r, c32 = rocblas_datatype_f32_c, c64 = rocblas_datatype_f64_c;
    auto i8 = rocblas_datatype_i8_r, i32 = rocblas_datatype_i32_r;
    check_all<float>(handle, {"f32", f32, f32, f32});
    check_all<double>(handle, {"f64", f64, f64, f64});
    check_all<_Float16>(handle, {"f16", f16, f16, f16});
    check_all<_Float16, _Float16, float>(handle, {"f16 summed in f32", f16, f16, f32});
    check_all<rocblas_bfloat16, rocblas_bfloat16, float>(handle, {"bf16 summed in f32", bf16, bf16, f32});
    check_all<int8_t, int32_t, int32_t>(handle, {"i8 summed in i32", i8, i32, i32});
    check_all<std::complex<float>>(handle, {"complex f32", c32, c32, c32});
    check_all<std::complex<double>>(handle, {"complex f64", c64, c64, c64});
    require(rocblas_destroy_handle(handle) == rocblas_status_success, "rocblas_destroy_handle");
    std::printf("%d products passed, %d failed\n", passed, failed);
    return failed != 0;
}
