/* launch FILE [null | leak]: runs the kernel of collatz.ll, prints its results, and ignores every error.
   It declares HIP's functions itself, and so needs no headers. */
#include <stdio.h>
#include <string.h>

int hipModuleLoad(void **, const char *);
int hipModuleGetFunction(void **, void *, const char *);
int hipModuleLaunchKernel(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *, void **,
                          void **);
int hipMalloc(void **, size_t);
int hipMemcpyDtoH(void *, void *, size_t);
int hipFree(void *);

int main(int count, char **words) {
    const char *mistake = count > 2 ? words[2] : "";
    int steps[8] = {0};
    void *module = NULL, *kernel = NULL, *out = NULL, *null = NULL;
    void *arguments[] = {strcmp(mistake, "null") ? &out : &null};
    hipModuleLoad(&module, words[1]);
    hipModuleGetFunction(&kernel, module, "collatz");
    hipMalloc(&out, sizeof steps);
    hipModuleLaunchKernel(kernel, 1, 1, 1, 8, 1, 1, 0, NULL, arguments, NULL);
    hipMemcpyDtoH(steps, out, sizeof steps);
    for (int i = 0; i < 8; i++) printf("%d%c", steps[i], i < 7 ? ' ' : '\n');
    if (strcmp(mistake, "leak")) hipFree(out);
    return 0;
}
