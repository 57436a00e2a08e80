/* Uses every function, option and property of the header, rightly and wrongly. */
#include <assert.h>
#include <string.h>

#include <wavelift.h>

static const char KERNEL[] = "declare float @twice(float)\n"
                             "define amdgpu_kernel void @k(ptr addrspace(1) %out, float %x) {\n"
                             "  %y = call float @twice(float %x)\n"
                             "  store float %y, ptr addrspace(1) %out\n"
                             "  ret void\n"
                             "}\n";
static const char LIBRARY[] = "define float @twice(float %x) {\n"
                              "  %y = fadd float %x, %x\n"
                              "  ret float %y\n"
                              "}\n";
static const wavelift_input INPUTS[] = {{"k.ll", KERNEL, sizeof KERNEL - 1, 0},
                                        {NULL, LIBRARY, sizeof LIBRARY - 1, WAVELIFT_INPUT_LIBRARY}};

static void expect_failure(wavelift_result *result, wavelift_status status, const char *message) {
    assert(wavelift_result_status(result) == status);
    assert(strstr(wavelift_result_message(result), message));
    assert(wavelift_result_data(result) == NULL && wavelift_result_size(result) == 0);
    assert(wavelift_result_assembly(result) == NULL && wavelift_result_report(result) == NULL);
    assert(wavelift_result_kernel_count(result) == 0 && wavelift_result_kernel_name(result, 0) == NULL);
    wavelift_result_free(result);
}

static void options_take_effect(void) {
    const char *options[] = {"target=gfx942", " target = gfx1100 ",    "emit=asm", "optimize=1", "contract=1",
                             "jobs=2",        "code-object-version=5", "features=+wavefrontsize64"};
    wavelift_result *result = wavelift_compile(INPUTS, 2, options, sizeof options / sizeof *options);
    const char *text = (const char *)wavelift_result_data(result);
    assert(wavelift_result_status(result) == WAVELIFT_OK && !*wavelift_result_message(result));
    assert(strlen(text) == wavelift_result_size(result));
    assert(strstr(text, "gfx1100") && strstr(text, ".amdhsa_code_object_version 5") && !strstr(text, "s_swappc"));
    assert(wavelift_result_kernel_property(result, 0, "wave-size") == 64);
    wavelift_result_free(result);

    const char *preloading[] = {"target=gfx942", "emit=asm", "preload-kernargs=all"};
    result = wavelift_compile(INPUTS, 2, preloading, 3);
    assert(strstr((const char *)wavelift_result_data(result), "kernarg_preload_length 3"));
    wavelift_result_free(result);
}

static void lir_compiles_to_the_same_code(void) {
    const char *options[] = {"target=gfx942", "emit=lir"};
    wavelift_result *code = wavelift_compile(INPUTS, 2, options, 1), *lir = wavelift_compile(INPUTS, 2, options, 2);
    const char *text = (const char *)wavelift_result_data(lir);
    assert(!strncmp(text, "wavelift-lir", 12) && strstr(text, "kernel @k"));
    wavelift_input input = INPUTS[0];
    input.data = wavelift_result_data(lir);
    input.size = wavelift_result_size(lir);
    wavelift_result *again = wavelift_compile(&input, 1, options, 1);
    assert(wavelift_result_status(again) == WAVELIFT_OK && wavelift_result_size(again) == wavelift_result_size(code));
    assert(!memcmp(wavelift_result_data(again), wavelift_result_data(code), wavelift_result_size(code)));
    wavelift_result_free(code);
    wavelift_result_free(lir);
    wavelift_result_free(again);
}

static void one_compile_gives_several_outputs(void) {
    const char *options[] = {"target=gfx942", "assembly=1"}, *as_text[] = {"target=gfx942", "emit=asm"};
    wavelift_result *code = wavelift_compile(INPUTS, 2, options, 1), *all = wavelift_compile(INPUTS, 2, options, 2);
    wavelift_result *text = wavelift_compile(INPUTS, 2, as_text, 2);
    assert(wavelift_result_assembly(code) == NULL && wavelift_result_size(all) == wavelift_result_size(code));
    assert(!memcmp(wavelift_result_data(all), wavelift_result_data(code), wavelift_result_size(code)));
    assert(!strcmp(wavelift_result_assembly(all), (const char *)wavelift_result_data(text)));
    assert(!strncmp(wavelift_result_report(all), "k\n  code ", 9));
    wavelift_result_free(code);
    wavelift_result_free(all);
    wavelift_result_free(text);
}

static void kernels_have_properties(void) {
    const char *target = "target=gfx942";
    const char *some[] = {"wave-size", "max-workgroup-size", "sgprs", "vgprs", "kernarg-bytes", "code-bytes", "occupancy"};
    const char *any[] = {"agprs", "sgpr-spills", "vgpr-spills", "lds-bytes", "scratch-bytes", "dynamic-stack"};
    wavelift_result *result = wavelift_compile(INPUTS, 2, &target, 1);
    assert(wavelift_result_kernel_count(result) == 1 && !strcmp(wavelift_result_kernel_name(result, 0), "k"));
    for (size_t i = 0; i < sizeof some / sizeof *some; i++) assert(wavelift_result_kernel_property(result, 0, some[i]) > 0);
    for (size_t i = 0; i < sizeof any / sizeof *any; i++) assert(wavelift_result_kernel_property(result, 0, any[i]) >= 0);
    assert(wavelift_result_kernel_property(result, 1, "sgprs") == -1);
    assert(wavelift_result_kernel_property(result, 0, "colour") == -1);
    assert(wavelift_result_kernel_property(result, 0, NULL) == -1);
    wavelift_result_free(result);
}

static void mistakes_are_errors(void) {
    const char *target = "target=gfx942";
    const char *wrong[] = {"target=gfx9000", "gfx942", "speed=9", "jobs=0", "optimize=yes", "preload-kernargs=-1"};
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++) {
        const char *value = strchr(wrong[i], '=');
        expect_failure(wavelift_compile(INPUTS, 2, &wrong[i], 1), WAVELIFT_ERROR_OPTIONS, value ? value + 1 : wrong[i]);
    }
    const char *no_option = NULL;
    wavelift_input malformed = {NULL, "\ndefine oops", 12, 0}, no_data = {"a", NULL, 3, 0}, flagged = {"a", "", 0, 2};
    expect_failure(wavelift_compile(INPUTS, 2, &no_option, 1), WAVELIFT_ERROR_OPTIONS, "NULL");
    expect_failure(wavelift_compile(NULL, 0, NULL, 0), WAVELIFT_ERROR_OPTIONS, "one input is needed");
    expect_failure(wavelift_compile(NULL, 1, &target, 1), WAVELIFT_ERROR_OPTIONS, "the inputs");
    expect_failure(wavelift_compile(&no_data, 1, &target, 1), WAVELIFT_ERROR_OPTIONS, "data");
    expect_failure(wavelift_compile(&flagged, 1, &target, 1), WAVELIFT_ERROR_OPTIONS, "flags");
    expect_failure(wavelift_compile(&malformed, 1, &target, 1), WAVELIFT_ERROR_INPUT, "<input 0>:2:12");
    expect_failure(wavelift_compile(INPUTS, 1, &target, 1), WAVELIFT_ERROR_COMPILATION, "@twice");
    expect_failure(NULL, WAVELIFT_ERROR_OPTIONS, "NULL");
}

static void a_compiler_keeps_its_libraries(void) {
    const char *target = "target=gfx942";
    char text[sizeof LIBRARY];
    wavelift_input library = {"library.ll", memcpy(text, LIBRARY, sizeof text), sizeof text - 1, 0};
    wavelift_compiler *compiler = wavelift_compiler_new(&library, 1), *mistaken = wavelift_compiler_new(NULL, 1);
    memset(text, 0, sizeof text);
    wavelift_result *fresh = wavelift_compile(INPUTS, 2, &target, 1);
    for (int round = 0; round < 2; round++) {
        wavelift_result *kept = wavelift_compiler_compile(compiler, INPUTS, 1, &target, 1);
        assert(wavelift_result_status(kept) == WAVELIFT_OK && wavelift_result_size(kept) == wavelift_result_size(fresh));
        assert(!memcmp(wavelift_result_data(kept), wavelift_result_data(fresh), wavelift_result_size(fresh)));
        wavelift_result_free(kept);
    }
    expect_failure(wavelift_compiler_compile(mistaken, INPUTS, 1, &target, 1), WAVELIFT_ERROR_OPTIONS, "the inputs");
    expect_failure(wavelift_compiler_compile(NULL, INPUTS, 1, &target, 1), WAVELIFT_ERROR_OPTIONS, "NULL");
    wavelift_result_free(fresh);
    wavelift_compiler_free(compiler);
    wavelift_compiler_free(mistaken);
    wavelift_compiler_free(NULL);
}

int main(int argc, char **argv) {
    assert(argc == 2 && !strcmp(wavelift_version(), argv[1]));
    options_take_effect();
    lir_compiles_to_the_same_code();
    one_compile_gives_several_outputs();
    kernels_have_properties();
    mistakes_are_errors();
    a_compiler_keeps_its_libraries();
    return 0;
}
