"""A compiler back end for AMD GPUs: LLVM IR in, loadable HSA code object out.

`wavelift.emulator` runs kernels on the CPU. `wavelift.triton` and `wavelift.tinygrad` put wavelift into those compilers.
"""

from . import _native
from ._code_object import Argument, CodeObject, Finding, Kernel
from ._compile import Compiler, Outputs, Source, compile, compile_all, targets
from ._errors import CompileError, Error, InputError, KernelFault, KernelWarning, LaunchError, OptionsError

__version__ = _native.VERSION

__all__ = [
    "Argument",
    "CodeObject",
    "CompileError",
    "Compiler",
    "Error",
    "Finding",
    "InputError",
    "Kernel",
    "KernelFault",
    "KernelWarning",
    "LaunchError",
    "OptionsError",
    "Outputs",
    "Source",
    "compile",
    "compile_all",
    "targets",
]
