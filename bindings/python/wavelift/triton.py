"""Makes Triton use wavelift for AMD GPUs, and runs the kernels that it compiles on the CPU."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from triton import knobs
from triton.compiler import ASTSource

from . import emulator
from ._compile import cache_key, compile
from ._errors import CompileError, LaunchError, OptionsError

__all__ = ["disable", "enable", "launch"]

_Metadata: TypeAlias = dict[str, Any]
_Stages: TypeAlias = dict[str, Callable[[Any, _Metadata], Any]]


def enable() -> None:
    """From now on, wavelift turns the LLVM IR of AMD kernels into machine code. A hook that is already set still runs."""
    if not isinstance(knobs.runtime.add_stages_inspection_hook, _Hook):
        knobs.runtime.add_stages_inspection_hook = _Hook(knobs.runtime.add_stages_inspection_hook)


def disable() -> None:
    """Goes back to Triton's own code generator."""
    if isinstance(hook := knobs.runtime.add_stages_inspection_hook, _Hook):
        knobs.runtime.add_stages_inspection_hook = hook.previous


class _Hook:
    """Triton calls this with no arguments for its cache keys, and with a back end's stages to let it change them."""

    def __init__(self, previous: Callable[..., Any] | None) -> None:
        self.previous = previous

    def __call__(self, *arguments: Any) -> tuple[str, str] | None:
        if not arguments:
            disk_key, launch_key = self.previous() if self.previous else ("", "")
            return f"{disk_key}{cache_key()}", f"{launch_key}{cache_key()}"
        _backend, stages, options, *_ = arguments
        if "amdgcn" in stages:
            _replace_stages(stages, options)
        if self.previous:
            self.previous(*arguments)
        return None


def _replace_stages(stages: _Stages, options: Any) -> None:
    if knobs.amd.dump_mir or knobs.amd.swap_mir:
        raise OptionsError("TRITON_DUMP_MIR and TRITON_SWAP_MIR need Triton's own code generator, not wavelift")
    assemble_with_llvm = stages["hsaco"]
    code_by_assembly: dict[str, bytes] = {}

    def make_amdgcn(ir: str, metadata: _Metadata) -> str:
        code = compile(ir, options.arch, contract=options.enable_fp_fusion)
        if len(code.kernels) != 1:
            raise CompileError(f"Triton needs a module with one kernel, and this has {len(code.kernels)}")
        [metadata["name"]] = code.kernels
        assembly = compile(ir, options.arch, contract=options.enable_fp_fusion, emit="asm")
        if knobs.amd.dump_amdgcn:
            print(assembly)
        code_by_assembly[assembly] = bytes(code)
        return assembly

    def make_hsaco(assembly: str, metadata: _Metadata) -> Any:
        # Other assembly is the user's, from TRITON_KERNEL_OVERRIDE, and may use anything that LLVM's assembler takes.
        return code_by_assembly.get(assembly) or assemble_with_llvm(assembly, metadata)

    stages.update(amdgcn=make_amdgcn, hsaco=make_hsaco)


_SCALAR_TYPES: dict[str, np.dtype[Any]] = {
    **dict.fromkeys(["i1", "u1"], np.dtype(bool)),
    **{f"{kind}{bits}": np.dtype(f"{kind}{bits // 8}") for kind in "iu" for bits in (8, 16, 32, 64)},
    **{f"fp{bits}": np.dtype(f"f{bits // 8}") for bits in (16, 32, 64)},
}


def launch(
    kernel: Any, grid: Sequence[int], *arguments: emulator.KernelArgument | float, **options: Any
) -> emulator.Stats:
    """Runs a kernel in the emulator, as `kernel[grid](*arguments)` would on a GPU.

    Args:
        kernel: What `triton.compile` returned for an AMD target, with wavelift or without.
        grid: The programs in each of one to three dimensions.
        arguments: One for each that is not a `constexpr`, with tuples flattened. A Python number takes its type from
            the kernel's signature.
        options: Those of `wavelift.emulator.launch`, such as `find_races`.
    """
    metadata = kernel.metadata
    types = _argument_types(kernel.src)
    if len(arguments) != len(types):
        raise LaunchError(f"{kernel.name} takes the arguments ({', '.join(types)}), but was given {len(arguments)}")
    if not 1 <= len(grid) <= 3:
        raise OptionsError(f"a grid has one to three dimensions, not {len(grid)}")
    # Triton appends two pointers to every kernel, for global scratch and the profiler's. 3.7 has no size for the first.
    scratch_sizes = getattr(metadata, "global_scratch_size", 0), metadata.profile_scratch_size
    scratch = [np.zeros(size * math.prod(grid), np.uint8) if size else None for size in scratch_sizes]
    workgroup = metadata.num_warps * metadata.warp_size
    x, y, z = *grid, *[1] * (3 - len(grid))
    return emulator.launch(
        kernel.asm["hsaco"],
        kernel.name,
        *map(_typed, arguments, types),
        *scratch,
        grid=(x * workgroup, y, z),
        workgroup=(workgroup, 1, 1),
        dynamic_lds=metadata.shared,
        **options,
    )


def _argument_types(source: Any) -> list[str]:
    """Lists the types of the arguments that are left at run time."""
    if not isinstance(source, ASTSource):
        return list(source.signature.values())

    def flatten(path: tuple[int, ...], types: str | tuple[Any, ...]) -> list[str]:
        if path in source.constants or types == "constexpr":
            return []
        if isinstance(types, str):
            return [types]
        return [name for index, member in enumerate(types) for name in flatten((*path, index), member)]

    return flatten((), tuple(source.signature.get(name, "constexpr") for name in source.fn.arg_names))


def _typed(argument: Any, type_name: str) -> Any:
    """Gives a number the type that the kernel takes it as."""
    if type_name not in _SCALAR_TYPES or not isinstance(argument, int | float | np.number | np.bool_):
        return argument
    dtype, number = _SCALAR_TYPES[type_name], np.asarray(argument).item()
    if dtype.kind == "f":
        return np.array(number, dtype)[()]
    least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if not least <= number <= most or number != int(number):
        raise LaunchError(f"{argument} is not a value of the type {type_name}")
    return np.array(number, dtype)[()]
