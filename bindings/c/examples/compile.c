/* Compiles a kernel from memory and writes its code object: compile OUT target=gfx942 [OPTION]... */
#include <stdio.h>
#include <string.h>

#include <wavelift.h>

static const char IR[] = "define amdgpu_kernel void @squares(ptr addrspace(1) %out) {\n"
                         "  %i = call i32 @llvm.amdgcn.workitem.id.x()\n"
                         "  %square = mul i32 %i, %i\n"
                         "  %at = getelementptr i32, ptr addrspace(1) %out, i32 %i\n"
                         "  store i32 %square, ptr addrspace(1) %at\n"
                         "  ret void\n"
                         "}\n";

static int save(const char *path, const void *data, size_t size) {
    FILE *file = fopen(path, "wb");
    if (file == NULL) return 0;
    size_t written = fwrite(data, 1, size, file);
    return fclose(file) == 0 && written == size;
}

int main(int argc, char **argv) {
    if (argc < 3) {
        fprintf(stderr, "usage: %s OUT target=ID [OPTION]...\n", argv[0]);
        return 2;
    }
    wavelift_input input = {"squares.ll", IR, strlen(IR), 0};
    wavelift_result *result = wavelift_compile(&input, 1, (const char *const *)argv + 2, (size_t)argc - 2);

    int status = 1;
    if (wavelift_result_status(result) != WAVELIFT_OK) {
        fprintf(stderr, "error: %s\n", wavelift_result_message(result));
    } else if (!save(argv[1], wavelift_result_data(result), wavelift_result_size(result))) {
        /* A program with a GPU would give the data to hipModuleLoadData instead. */
        perror(argv[1]);
    } else {
        for (size_t i = 0; i < wavelift_result_kernel_count(result); i++) {
            printf("%s: waves of %d lanes\n", wavelift_result_kernel_name(result, i),
                   (int)wavelift_result_kernel_property(result, i, "wave-size"));
        }
        status = 0;
    }
    wavelift_result_free(result);
    return status;
}
