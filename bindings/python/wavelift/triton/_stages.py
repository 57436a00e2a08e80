"""Puts wavelift in place of LLVM's optimizer and code generator among Triton's stages."""

import functools
import os
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeAlias

from triton import knobs
from triton._C.libtriton import llvm

from .._compile import Compiler, cache_key
from .._errors import CompileError, OptionsError

_Metadata: TypeAlias = dict[str, Any]
_Stages: TypeAlias = dict[str, Callable[[Any, _Metadata], Any]]


_KNOB = "add_stages_inspection_hook"


_keeps_llvm_optimizer = False
_skips_llvm_optimizer = ContextVar("skips_llvm_optimizer", default=False)
"""Whether this thread is in a stage whose result wavelift will optimize."""
_optimize_with_llvm = llvm.optimize_module


def enable(*, llvm_optimizer: bool = False) -> None:
    """From now on, wavelift turns the LLVM IR of AMD kernels into machine code. Other hooks, set before or after, run too.

    Args:
        llvm_optimizer: Let Triton's LLVM optimize the IR, in place of wavelift. That takes much longer.
    """
    global _keeps_llvm_optimizer
    _keeps_llvm_optimizer = llvm_optimizer
    llvm.optimize_module = _optimize_unless_skipped
    setattr(type(knobs.runtime), _KNOB, property(_get_hook, _set_hook, _delete_hook))


def disable() -> None:
    """Goes back to Triton's own code generator."""
    setattr(type(knobs.runtime), _KNOB, None)
    llvm.optimize_module = _optimize_with_llvm


def is_enabled() -> bool:
    return isinstance(getattr(type(knobs.runtime), _KNOB), property)


def _uses_own_optimizer() -> bool:
    # The address sanitizer and plugins are passes of LLVM's optimizer.
    return not (_keeps_llvm_optimizer or knobs.compilation.enable_asan or os.environ.get("LLVM_PASS_PLUGIN_PATH"))


# Triton calls the optimizer in the middle of a stage, after it has linked the device libraries and set the attributes.
def _optimize_unless_skipped(*arguments: Any, **options: Any) -> None:
    if not _skips_llvm_optimizer.get():
        _optimize_with_llvm(*arguments, **options)


# Triton has one knob for one hook. As a property it keeps the user's hook where it always does, and hands out ours.
def _get_hook(runtime: Any) -> "_Hook":
    return _Hook(vars(runtime).get(_KNOB))


def _set_hook(runtime: Any, hook: Callable[..., Any] | None) -> None:
    vars(runtime)[_KNOB] = hook.users if isinstance(hook, _Hook) else hook


def _delete_hook(runtime: Any) -> None:
    vars(runtime).pop(_KNOB, None)


class _Hook:
    """Triton calls this with no arguments for its cache keys, and with a back end's stages to let it change them."""

    def __init__(self, users: Callable[..., Any] | None) -> None:
        self.users = users

    def __call__(self, *arguments: Any) -> tuple[str, str] | None:
        # A user's hook may call what the knob held before it. That must not undo its work, nor outlast `disable`.
        is_current = is_enabled() and vars(knobs.runtime).get(_KNOB) is self.users
        if not arguments:
            disk_key, launch_key = self.users() if self.users else ("", "")
            ours = f"{cache_key()}-{_uses_own_optimizer()}" if is_current else ""
            return f"{disk_key}{ours}", f"{launch_key}{ours}"
        _backend, stages, options, *_ = arguments
        if is_current and "amdgcn" in stages:
            _replace_stages(stages, options)
        if self.users:
            self.users(*arguments)
        return None


@functools.cache
def _compiler_for(arch: str, optimize: bool, contract: bool) -> Compiler:
    return Compiler(arch, optimize=optimize, contract=contract)


def _replace_stages(stages: _Stages, options: Any) -> None:
    if knobs.amd.dump_mir or knobs.amd.swap_mir:
        raise OptionsError("TRITON_DUMP_MIR and TRITON_SWAP_MIR need Triton's own code generator, not wavelift")
    lower_with_triton, assemble_with_llvm = stages["llir"], stages["hsaco"]
    optimize = _uses_own_optimizer()
    code_by_assembly: dict[str, bytes] = {}

    def make_llir(module: Any, metadata: _Metadata) -> Any:
        before = _skips_llvm_optimizer.set(optimize)
        try:
            return lower_with_triton(module, metadata)
        finally:
            _skips_llvm_optimizer.reset(before)

    def make_amdgcn(ir: str, metadata: _Metadata) -> str:
        code, assembly, _ = _compiler_for(options.arch, optimize, options.enable_fp_fusion).compile_all(ir)
        if len(code.kernels) != 1:
            raise CompileError(f"Triton needs a module with one kernel, and this has {len(code.kernels)}")
        [metadata["name"]] = code.kernels
        if knobs.amd.dump_amdgcn:
            print(assembly)
        code_by_assembly[assembly] = bytes(code)
        return assembly

    def make_hsaco(assembly: str, metadata: _Metadata) -> Any:
        # Other assembly is the user's, from TRITON_KERNEL_OVERRIDE, and may use anything that LLVM's assembler takes.
        return code_by_assembly.get(assembly) or assemble_with_llvm(assembly, metadata)

    stages.update(llir=make_llir, amdgcn=make_amdgcn, hsaco=make_hsaco)
