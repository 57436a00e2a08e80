/* Runs the kernel of wave.hip or wave.cl on a GPU: load FILE.hsaco */
#include <stdio.h>
#include <stdlib.h>

#include <hip/hip_runtime_api.h>

static void check(hipError_t error) {
    if (error == hipSuccess) return;
    fprintf(stderr, "error: %s\n", hipGetErrorString(error));
    exit(1);
}

int main(int argc, char **argv) {
    enum { COUNT = 4 };
    if (argc != 2) {
        fprintf(stderr, "usage: %s FILE.hsaco\n", argv[0]);
        return 2;
    }
    hipModule_t module;
    hipFunction_t kernel;
    check(hipModuleLoad(&module, argv[1]));
    check(hipModuleGetFunction(&kernel, module, "wave"));

    float result[COUNT];
    void *out;
    void *arguments[] = {&out};
    check(hipMalloc(&out, sizeof result));
    /* HIP's grid counts workgroups: here one, of COUNT work-items. */
    check(hipModuleLaunchKernel(kernel, 1, 1, 1, COUNT, 1, 1, 0, NULL, arguments, NULL));
    check(hipMemcpy(result, out, sizeof result, hipMemcpyDeviceToHost));
    for (int i = 0; i < COUNT; i++) printf("%g\n", result[i]);

    check(hipFree(out));
    check(hipModuleUnload(module));
    return 0;
}
