"""Runs kernels on the CPU, on NumPy arrays, and reports what would go wrong on a GPU."""

import dataclasses
from collections.abc import Sequence
from typing import Unpack

import numpy as np

from . import _host_memory, _launch
from ._device import Device, Module
from ._errors import KernelFault
from ._launch import Buffer, KernelArgument, Local, Profile, RunOptions, Stats

__all__ = ["Buffer", "Device", "KernelArgument", "Local", "Module", "Profile", "RunOptions", "Stats", "launch"]


def launch(
    code: bytes,
    kernel: str,
    *arguments: KernelArgument,
    grid: int | Sequence[int],
    workgroup: int | Sequence[int],
    dynamic_lds: int = 0,
    cooperative: bool = False,
    device: str | None = None,
    **options: Unpack[RunOptions],
) -> Stats:
    """Runs a kernel on a fresh device, with the GIL released. Arrays change in place, and only if it succeeds.

    Launches of several threads on the same memory take turns. Ctrl-C stops a launch, and leaves its arrays as they were.

    Args:
        code: A linked code object from any producer, or an offload bundle with an entry that fits the device.
        kernel: The kernel's name.
        arguments: One for each explicit argument. Arrays that share memory here share it on the device.
        grid: The work-items, not workgroups, in each of one to three dimensions.
        workgroup: A workgroup's work-items in each dimension.
        dynamic_lds: Bytes of `extern __shared__` memory.
        cooperative: Keep all workgroups resident at once, so that they may use `grid.sync()`.
        device: The device's target ID. By default it fits the code.
        stack_size: The limit in bytes for a dynamic stack, 16384 by default.
        instruction_limit: A workgroup that executes more is a fault. The default is 500 million.
        threads: How many run workgroups. The default is one for each core.
        checks: Levels for the emulator's checks by name, such as `{"d16-halves": "allow"}`.
        strict: Make every warning a fault.
        find_races: Look for races in global memory too, on one thread.
        model_cycles: Fill `Stats.cycles`.
        profile: Fill that and `Stats.profile`.
        json: A file to which the launch appends a line of JSON for each warning or fault.

    Raises:
        OptionsError: An option is wrong.
        LaunchError: A runtime would refuse the code, or the arguments or sizes do not suit the kernel.
        KernelFault: The kernel did something wrong, such as reading outside an array.

    Warns:
        KernelWarning: Once for each instruction that breaks a rule whose level is "warn".
    """
    arrays = {index: array for index, array in enumerate(arguments) if isinstance(array, np.ndarray)}
    groups = _host_memory.share({i: _host_memory.bytes_of(f"argument {i}", array) for i, array in arrays.items()})
    values = [None if i in arrays else _launch.value(i, argument) for i, argument in enumerate(arguments)]
    request = _launch.geometry(grid, workgroup, dynamic_lds, cooperative) | _launch.settings(**options)
    fresh = Device(device, checks=options.get("checks"), strict=options.get("strict", False))
    module, copies = fresh.load(code), []
    with _host_memory.claim(groups):
        for group in groups:
            if not (span := group.in_place()):
                copies.append(_host_memory.Copy(group))
                span = copies[-1].span
            address = fresh._native.borrow(span)
            for index, (place, _) in group.views.items():
                values[index] = address + place.start
        try:
            stats = _unload_after(module, module._launch(kernel, values, (), request))
            for copy in copies:
                copy.check_writable()
        except BaseException:
            fresh._native.undo()
            raise
        for copy in copies:
            copy.write_back()
    return dataclasses.replace(stats, profile=next(iter(fresh.take_profiles()), None))


def _unload_after(module: Module, stats: Stats) -> Stats:
    """What fini kernels print counts as the launch's."""
    try:
        module.unload()
    except KernelFault as fault:
        fault.printed = stats.printed + fault.printed
        fault.printed_errors = stats.printed_errors + fault.printed_errors
        raise
    printed, errors = module.device._native.take_printed()
    return dataclasses.replace(stats, printed=stats.printed + printed, printed_errors=stats.printed_errors + errors)
