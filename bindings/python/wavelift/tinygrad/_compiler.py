"""Makes tinygrad use wavelift where it would use LLVM for AMD GPUs."""

import functools
from typing import Any

from tinygrad.device import CompileError, Compiler, Device
from tinygrad.renderer.llvmir import AMDLLVMRenderer
from tinygrad.runtime.support import compiler_llvm

from .. import _compile
from .._code_object import CodeObject
from .._errors import Error


@functools.cache
def _compiler_for(arch: str) -> _compile.Compiler:
    # CU mode is what tinygrad asks of LLVM.
    return _compile.Compiler(arch, optimize=True, features="+cumode")


class WaveliftCompiler(Compiler):
    """Stands in for tinygrad's `AMDLLVMCompiler`."""

    def __init__(self, arch: str) -> None:
        super().__init__(f"compile_{_compile.cache_key()}_{arch}")
        self.arch = arch

    def compile(self, src: str) -> bytes:
        # tinygrad's loader takes a linked code object as it does a relocatable, and of the relocations that the latter
        # can hold it applies only one kind.
        try:
            return bytes(_compiler_for(self.arch).compile(src))
        except Error as error:
            raise CompileError(str(error)) from error

    def disassemble(self, lib: bytes) -> None:
        print(CodeObject(lib).disassemble())


def enable() -> None:
    """From now on, wavelift compiles the kernels of tinygrad's LLVM renderer, which `DEV=AMD:LLVM` selects."""
    compiler_llvm.AMDLLVMCompiler = WaveliftCompiler  # type: ignore[assignment, misc]
    # tinygrad compiles in spawned workers, which build their own renderer and never run the program's `enable`.
    AMDLLVMRenderer.__reduce__ = _reduce_renderer  # type: ignore[assignment, method-assign]
    for name in Device._opened_devices:
        for renderer in Device[name].cached_renderer.values():
            if isinstance(renderer, AMDLLVMRenderer):
                renderer.compiler = WaveliftCompiler(renderer.target.arch)


def _reduce_renderer(self: AMDLLVMRenderer) -> tuple[Any, ...]:
    return _build_renderer, (type(self), self.target)


def _build_renderer(renderer: type[AMDLLVMRenderer], target: Any) -> AMDLLVMRenderer:
    enable()
    return renderer(target)
