"""Runs a kernel that Triton has compiled ahead of time, on NumPy arrays."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import emulator
from .._errors import LaunchError, OptionsError
from . import _signature


def launch(
    kernel: Any, grid: Sequence[int], *arguments: emulator.KernelArgument | float, **options: Any
) -> emulator.Stats:
    """Runs a kernel in the emulator, as `kernel[grid](*arguments)` would on a GPU.

    Args:
        kernel: What `triton.compile` returned for an AMD target, with wavelift or without.
        grid: The programs in each of one to three dimensions.
        arguments: One for each that is not a `constexpr`, with tuples flattened. A number takes its type from the
            kernel's signature, and an array must have the type that is there.
        options: Those of `wavelift.emulator.launch`, such as `find_races`.
    """
    metadata = kernel.metadata
    parameters = _signature.parameters(kernel.src)
    if len(arguments) != len(parameters):
        types = ", ".join(parameter.type for parameter in parameters)
        raise LaunchError(f"{kernel.name} takes the arguments ({types}), but was given {len(arguments)}")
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
        *(parameter.take(index, arguments[index]) for index, parameter in enumerate(parameters)),
        *scratch,
        grid=(x * workgroup, y, z),
        workgroup=(workgroup, 1, 1),
        dynamic_lds=metadata.shared,
        cooperative=metadata.launch_cooperative_grid,
        **options,
    )
