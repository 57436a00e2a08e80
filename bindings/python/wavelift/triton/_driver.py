"""A Triton driver whose GPU is the emulator."""

import functools
import math
import operator
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import triton.testing
from triton.backends.amd.driver import ty_to_cpp
from triton.backends.compiler import GPUTarget
from triton.backends.driver import DriverBase
from triton.runtime import _allocation

from .. import _launch
from .._code_object import CodeObject
from .._cuda import streams
from .._device import Device, Module
from .._errors import KernelFault, LaunchError
from .._gpu import Gpu
from ._emulate import Emulation
from ._marshal import marshal
from ._tensors import Reach


@dataclass(frozen=True)
class _Loaded:
    """Triton's kernels share nothing but the host's memory, so each has a device of its own, and is collected with it."""

    module: Module
    name: str
    is_emulated = True


class _Utils:
    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu

    def get_device_properties(self, device: int) -> dict[str, Any]:
        gpu = self._gpu
        return {
            "arch": gpu.target,
            "warpSize": gpu.wave_size,
            "max_shared_mem": gpu.lds_bytes,
            "max_num_regs": gpu.registers_per_workgroup,
            "max_threads_per_sm": gpu.max_threads_per_unit,
            "multiprocessor_count": gpu.compute_units,
            "sm_clock_rate": gpu.clock_khz,
            "mem_clock_rate": gpu.clock_khz,
            "mem_bus_width": gpu.memory_bus_bits,
            "cooperativeLaunch": 1,
        }

    def load_binary(self, name: str, code: bytes, shared: int, device: int) -> tuple[_Loaded, _Loaded, int, int, int]:
        """Gives the module and the function, and the kernel's registers, dwords of scratch and most work-items."""
        loaded, kernel = _Loaded(Device(self._gpu.target).load(code), name), CodeObject(code).kernels[name]
        return loaded, loaded, kernel.vgprs, kernel.scratch_bytes // 4, kernel.max_workgroup_size

    def unload_module(self, module: _Loaded) -> None:
        """Dropping it is enough."""


class Driver(DriverBase):  # type: ignore[misc]
    def __init__(self, gpu: Gpu, settings: dict[str, Any], emulation: Emulation, torch_device: str) -> None:
        self._gpu, self._settings, self._emulation = gpu, settings, emulation
        self._torch_device = torch.device(torch_device)
        self._instructions = threading.local()
        # On a GPU, all threads share the default stream.
        self._stream = threading.RLock()
        self.utils = _Utils(gpu)

    @classmethod
    def is_active(cls) -> bool:
        return True

    def map_python_to_cpp_type(self, kind: str) -> Any:
        return ty_to_cpp(kind)

    def get_current_target(self) -> Any:
        return GPUTarget("hip", self._gpu.processor, self._gpu.wave_size)

    def get_current_device(self) -> int:
        return 0

    def set_current_device(self, device: Any) -> None:
        streams.check_device(device)

    def get_current_stream(self, device: int | None = None) -> int:
        return 0

    def get_device_capability(self, device: int | None = None) -> tuple[int, int]:
        return self._gpu.version

    def get_active_torch_device(self) -> Any:
        return self._torch_device

    def get_device_interface(self) -> Any:
        return torch.cuda if self._torch_device.type == "cuda" else streams

    def get_benchmarker(self) -> Any:
        return triton.testing.do_bench

    def get_empty_cache_for_benchmark(self) -> Any:
        return torch.empty(0)

    def clear_cache(self, cache: Any) -> None:
        """The emulator has none."""

    def launcher_cls(self, source: Any, metadata: Any) -> Callable[..., None]:
        return functools.partial(self._launch, source, metadata)

    def count_instructions(self, work: Callable[[], None]) -> int:
        before: int = getattr(self._instructions, "total", 0)
        work()
        return getattr(self._instructions, "total", 0) - before

    def _launch(self, source: Any, metadata: Any, x: int, y: int, z: int, stream: int, *rest: Any) -> None:
        function, _packed_metadata, launch_metadata, enter_hook, exit_hook, *arguments = rest
        if getattr(metadata, "tensordesc_meta", None):
            raise LaunchError("a TensorDescriptor from the host is not supported here: use tl.make_tensor_descriptor")
        grid = [operator.index(size) for size in (x, y, z)]
        scratch = _scratch(metadata, math.prod(grid), stream)
        if enter_hook:
            enter_hook(launch_metadata)
        if all(grid):
            workgroup, reach = metadata.num_warps * metadata.warp_size, Reach()
            sizes = [grid[0] * workgroup, *grid[1:]], [workgroup, 1, 1]
            request = _launch.geometry(*sizes, metadata.shared, metadata.launch_cooperative_grid)
            with torch._C.DisableTorchFunction():
                values = marshal(source, arguments, reach) + [reach.address_of(*each) for each in scratch.items()]
                self._run(function, values, reach, request | self._settings)
        if exit_hook:
            exit_hook(launch_metadata)

    def _run(self, function: _Loaded, values: list[bytes | int], reach: Reach, request: dict[str, Any]) -> None:
        with self._stream:
            self._emulation.launches += 1
            if request["profile"]:
                self._emulation._keep_profiles_of(function.module.device)
            try:
                stats = function.module._launch(function.name, values, reach.spans(), request)
            except KernelFault as fault:
                # On standard error there is only a failed assertion, once a lane, and the fault repeats it.
                sys.stdout.write(fault.printed)
                raise
        sys.stdout.write(stats.printed)
        self._instructions.total = getattr(self._instructions, "total", 0) + stats.instructions


def _scratch(metadata: Any, programs: int, stream: int) -> dict[str, Any]:
    """The two pointers that Triton appends to every kernel's arguments. Triton 3.7 has no size for the first."""
    own = profilers = None
    if size := getattr(metadata, "global_scratch_size", 0):
        own = _allocation._allocator.get()(size * programs, metadata.global_scratch_align, stream)
    if size := metadata.profile_scratch_size:
        allocate = _allocation._profile_allocator.get()
        if isinstance(allocate, _allocation.NullAllocator):
            profilers = torch.zeros(size * programs, dtype=torch.int8)
        else:
            profilers = allocate(size * programs, metadata.profile_scratch_align, stream)
    return {"Triton's global scratch": own, "the profiler's scratch": profilers}
