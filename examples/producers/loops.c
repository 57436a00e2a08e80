// Two OpenMP regions: one whose threads all run the loop, and one with a main thread that hands work to the others.
void scale(int n, float *values) {
#pragma omp target teams distribute parallel for is_device_ptr(values)
    for (int i = 0; i < n; i++) values[i] = 0.5f * i;
}

void sum(int n, int *out) {
#pragma omp target is_device_ptr(out)
    {
        int total = 0;
#pragma omp parallel for reduction(+ : total)
        for (int i = 0; i < n; i++) total += i;
        *out = total;
    }
}
