// Textbook GPU kernels, for the benchmark set. They use clang's builtins, so they need no HIP headers or libraries.
#define KERNEL extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, THREADS))) void
#define DEVICE static __attribute__((device))
#define SHARED __attribute__((shared))

constexpr int THREADS = 256;

DEVICE int thread() { return __builtin_amdgcn_workitem_id_x(); }
DEVICE int block() { return __builtin_amdgcn_workgroup_id_x(); }
DEVICE int item() { return block() * THREADS + thread(); }
DEVICE int smaller(int a, int b) { return a < b ? a : b; }

DEVICE void synchronize() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

KERNEL saxpy(float *y, const float *x, float a, int n) {
    if (item() < n) y[item()] += a * x[item()];
}

KERNEL reduce(float *sums, const float *x, int n) {
    SHARED float partial[THREADS];
    float sum = 0;
    for (int i = thread(); i < n; i += THREADS) sum += x[block() * n + i];
    partial[thread()] = sum;
    for (int half = THREADS / 2; half > 0; half /= 2) {
        synchronize();
        if (thread() < half) partial[thread()] += partial[thread() + half];
    }
    if (thread() == 0) sums[block()] = partial[0];
}

KERNEL scan(int *x) {
    SHARED int sums[THREADS];
    sums[thread()] = x[item()];
    for (int distance = 1; distance < THREADS; distance *= 2) {
        synchronize();
        int before = thread() >= distance ? sums[thread() - distance] : 0;
        synchronize();
        sums[thread()] += before;
    }
    x[item()] = sums[thread()];
}

// A block makes a tile of 64 by 64, and each thread 4 by 4 of it.
KERNEL matmul(float *__restrict c, const float *__restrict a, const float *__restrict b, int n) {
    SHARED float left[16][64], right[16][64];
    int row = block() / (n / 64) * 64, column = block() % (n / 64) * 64, y = thread() / 16, x = thread() % 16;
    float sums[4][4] = {};
    for (int start = 0; start < n; start += 16) {
        for (int i = 0; i < 4; i++) {
            left[x][y * 4 + i] = a[(row + y * 4 + i) * n + start + x];
            right[y][x * 4 + i] = b[(start + y) * n + column + x * 4 + i];
        }
        synchronize();
        for (int k = 0; k < 16; k++)
            for (int i = 0; i < 4; i++)
                for (int j = 0; j < 4; j++) sums[i][j] += left[k][y * 4 + i] * right[k][x * 4 + j];
        synchronize();
    }
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++) c[(row + y * 4 + i) * n + column + x * 4 + j] = sums[i][j];
}

KERNEL transpose(float *out, const float *in, int n) {
    SHARED float tile[32][33];
    int row = block() / (n / 32) * 32, column = block() % (n / 32) * 32, x = thread() % 32;
    for (int y = thread() / 32; y < 32; y += 8) tile[y][x] = in[(row + y) * n + column + x];
    synchronize();
    for (int y = thread() / 32; y < 32; y += 8) out[(column + y) * n + row + x] = tile[x][y];
}

KERNEL histogram(int *counts, const unsigned char *bytes, int n) {
    SHARED int own[THREADS];
    own[thread()] = 0;
    synchronize();
    for (int i = thread(); i < n; i += THREADS)
        __hip_atomic_fetch_add(&own[bytes[block() * n + i]], 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
    synchronize();
    __hip_atomic_fetch_add(&counts[thread()], own[thread()], __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

KERNEL blur(float *out, const float *in, const float *weights, int width, int height) {
    int x = item() % width, y = item() / width;
    float sum = 0;
    for (int dy = -2; dy <= 2; dy++)
        for (int dx = -2; dx <= 2; dx++)
            if (x + dx >= 0 && x + dx < width && y + dy >= 0 && y + dy < height)
                sum += weights[(dy + 2) * 5 + dx + 2] * in[(y + dy) * width + x + dx];
    out[item()] = sum;
}

struct Body {
    float x, y, z, mass;
};

KERNEL gravity(Body *pulls, const Body *bodies, int n) {
    Body own = bodies[item()], pull = {};
    for (int i = 0; i < n; i++) {
        float x = bodies[i].x - own.x, y = bodies[i].y - own.y, z = bodies[i].z - own.z;
        float square = x * x + y * y + z * z + 0.01f, scale = bodies[i].mass / (square * __builtin_sqrtf(square));
        pull = {pull.x + x * scale, pull.y + y * scale, pull.z + z * scale, own.mass};
    }
    pulls[item()] = pull;
}

KERNEL sparse_product(double *y, const int *starts, const int *columns, const double *values, const double *x) {
    double sum = 0;
    for (int i = starts[item()]; i < starts[item() + 1]; i++) sum += values[i] * x[columns[i]];
    y[item()] = sum;
}

KERNEL bitonic_sort(int *keys) {
    SHARED int own[THREADS];
    own[thread()] = keys[item()];
    for (int run = 2; run <= THREADS; run *= 2)
        for (int distance = run / 2; distance > 0; distance /= 2) {
            synchronize();
            int low = thread(), high = low ^ distance;
            if (high > low && (own[low] > own[high]) == ((low & run) == 0)) {
                int key = own[low];
                own[low] = own[high], own[high] = key;
            }
        }
    synchronize();
    keys[item()] = own[thread()];
}

KERNEL mandelbrot(int *steps, int width, int limit) {
    double real = 3.0 * (item() % width) / width - 2, imaginary = 2.0 * (item() / width) / width - 1, x = 0, y = 0;
    int step = 0;
    for (; step < limit && x * x + y * y < 4; step++) {
        double next = x * x - y * y + real;
        y = 2 * x * y + imaginary, x = next;
    }
    steps[item()] = step;
}

KERNEL search(int *places, const long *sorted, const long *wanted, int n) {
    int low = 0, high = n;
    places[item()] = -1;
    while (low < high) {
        int middle = (low + high) / 2;
        if (sorted[middle] == wanted[item()]) {
            places[item()] = middle;
            return;
        }
        sorted[middle] < wanted[item()] ? low = middle + 1 : high = middle;
    }
}

// Black and Scholes's price of a call, with the logistic approximation of the normal distribution.
KERNEL option_prices(float *prices, const float *spots, const float *strikes, const float *years, float rate, float risk) {
    auto normal = [](float x) { return 1 / (1 + __builtin_expf(-1.702f * x)); };
    float spot = spots[item()], strike = strikes[item()], time = years[item()], spread = risk * __builtin_sqrtf(time);
    float d = (__builtin_logf(spot / strike) + (rate + risk * risk / 2) * time) / spread;
    prices[item()] = spot * normal(d) - strike * __builtin_expf(-rate * time) * normal(d - spread);
}

KERNEL chacha20(unsigned *blocks) {
    unsigned *state = blocks + 16 * item(), x[16];
    auto mix = [&](int a, int b, int d, int bits) { x[a] += x[b], x[d] = __builtin_rotateleft32(x[d] ^ x[a], bits); };
    auto quarter = [&](int a, int b, int c, int d) { mix(a, b, d, 16), mix(c, d, b, 12), mix(a, b, d, 8), mix(c, d, b, 7); };
    for (int i = 0; i < 16; i++) x[i] = state[i];
    for (int round = 0; round < 10; round++) {
        for (int i = 0; i < 4; i++) quarter(i, 4 + i, 8 + i, 12 + i);
        for (int i = 0; i < 4; i++) quarter(i, 4 + (i + 1) % 4, 8 + (i + 2) % 4, 12 + (i + 3) % 4);
    }
    for (int i = 0; i < 16; i++) state[i] += x[i];
}

// The row is indexed by a variable and too long for registers, so it lives in scratch memory.
KERNEL edit_distance(int *distances, const char *words, const char *pattern, int length) {
    int row[129];
    for (int j = 0; j <= length; j++) row[j] = j;
    for (int i = 1; i <= length; i++) {
        int diagonal = row[0];
        row[0] = i;
        for (int j = 1; j <= length; j++) {
            int replaced = diagonal + (words[item() * length + i - 1] != pattern[j - 1]);
            diagonal = row[j];
            row[j] = smaller(replaced, smaller(row[j], row[j - 1]) + 1);
        }
    }
    distances[item()] = row[length];
}

KERNEL modular_power(unsigned long *x, unsigned exponent, unsigned long modulus) {
    unsigned long base = x[item()] % modulus, power = 1;
    for (; exponent; exponent /= 2, base = base * base % modulus)
        if (exponent % 2) power = power * base % modulus;
    x[item()] = power;
}
