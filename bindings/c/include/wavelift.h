/* wavelift, a compiler back end for AMD GPUs: LLVM IR in, loadable HSA code object out.
 *
 * Any number of threads may compile at once. Later releases add functions, option names, property names and status
 * codes, and change nothing that is declared here.
 *
 * SPDX-License-Identifier: Apache-2.0 OR MIT
 */
#ifndef WAVELIFT_H
#define WAVELIFT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* How a compilation ended. Treat a code that is not listed here as a failure. */
typedef int32_t wavelift_status;
enum {
    WAVELIFT_OK = 0,
    WAVELIFT_ERROR_OPTIONS = 1,     /* The call is wrong, as with an unknown target. */
    WAVELIFT_ERROR_INPUT = 2,       /* An input is not valid IR. */
    WAVELIFT_ERROR_COMPILATION = 3, /* The IR uses what wavelift does not support, or does not fit the target. */
    WAVELIFT_ERROR_INTERNAL = 4     /* A bug in wavelift. The library is still usable. */
};

/* An input from which only the definitions that the others need are taken, such as ROCm's ocml.bc. */
#define WAVELIFT_INPUT_LIBRARY 1u

/* A module of LLVM IR, as text or bitcode. */
typedef struct wavelift_input {
    const char *name; /* What messages call it, or NULL. */
    const void *data;
    size_t size;    /* Without a terminating zero. */
    uint32_t flags; /* 0 or WAVELIFT_INPUT_LIBRARY. */
} wavelift_input;

/* The output of a compilation, or its error. It never changes, so threads may share it. Pointers into it are valid
 * until it is freed. The functions that read it take NULL as a result with WAVELIFT_ERROR_OPTIONS. */
typedef struct wavelift_result wavelift_result;

/* The library's release, such as "0.1.0". */
const char *wavelift_version(void);

/* Links the inputs and compiles them. Never returns NULL, and keeps no pointer that it was given.
 *
 * Each option is "name=value", and of two with one name the later decides. An unknown name is an error.
 *
 *   target=ID                   gfx942, gfx90a:xnack-, ... By default it comes from the IR's target-cpu.
 *   emit=FORMAT                 hsaco, obj, asm, ir, lir or mir. By default hsaco, for hipModuleLoadData.
 *   assembly=0|1                Keep the assembly too, for wavelift_result_assembly.
 *   optimize=0|1                Optimize the IR first, for front ends that do not.
 *   features=LIST               Modes for every function, such as +cumode,+wavefrontsize64.
 *   contract=0|1                Fuse multiplications with additions that lack the contract flag.
 *   code-object-version=4|5|6   By default it comes from the IR, and else it is 6.
 *   preload-kernargs=N|all      How many leading kernel arguments arrive in SGPRs.
 *   jobs=N                      How many functions are compiled at once. With the default of 1, no thread is started.
 */
wavelift_result *wavelift_compile(const wavelift_input *inputs, size_t input_count, const char *const *options,
                                  size_t option_count);

/* Keeps libraries parsed between compiles. It never changes, so threads may share it. */
typedef struct wavelift_compiler wavelift_compiler;

/* Copies and parses the libraries, with or without WAVELIFT_INPUT_LIBRARY. Never returns NULL: a mistake in the call,
 * or a fault in a library, is the error of each compile that it matters to. */
wavelift_compiler *wavelift_compiler_new(const wavelift_input *libraries, size_t library_count);

/* What wavelift_compile gives for the inputs and then the compiler's libraries. The result may outlive the compiler. */
wavelift_result *wavelift_compiler_compile(const wavelift_compiler *compiler, const wavelift_input *inputs,
                                           size_t input_count, const char *const *options, size_t option_count);

/* Does nothing for NULL. */
void wavelift_compiler_free(wavelift_compiler *compiler);

wavelift_status wavelift_result_status(const wavelift_result *result);

/* The error as UTF-8, with its file, line and column. Empty on success. */
const char *wavelift_result_message(const wavelift_result *result);

/* The output, or NULL on failure. A zero byte follows it and is not counted, so that text is a C string. */
const void *wavelift_result_data(const wavelift_result *result);
size_t wavelift_result_size(const wavelift_result *result);

/* With assembly=1, the text that emit=asm gives. Otherwise, and on failure, NULL. */
const char *wavelift_result_assembly(const wavelift_result *result);

/* What each kernel uses, as text for people. NULL on failure. */
const char *wavelift_result_report(const wavelift_result *result);

/* The kernels, in the order of their definitions. The name is NULL for an index past the last. */
size_t wavelift_result_kernel_count(const wavelift_result *result);
const char *wavelift_result_kernel_name(const wavelift_result *result, size_t index);

/* What a kernel uses, or -1 if there is no such kernel or property. The properties are
 *
 *   wave-size, max-workgroup-size, sgprs, vgprs, agprs, sgpr-spills, vgpr-spills, lds-bytes, scratch-bytes,
 *   kernarg-bytes, code-bytes, occupancy (waves on a SIMD) and dynamic-stack (0 or 1).
 */
int64_t wavelift_result_kernel_property(const wavelift_result *result, size_t index, const char *property);

/* Does nothing for NULL. */
void wavelift_result_free(wavelift_result *result);

#ifdef __cplusplus
}
#endif

#endif
