"""What stands in for the functions of `torch.cuda`. The others, such as those for graphs, fail as they do with no GPU."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch

from .._gpu import Gpu
from . import streams
from .placement import DEVICE
from .streams import check_device, names_the_device

_HIP_VERSION = "7.0.0"
"""Libraries tell AMD's GPUs from NVIDIA's by whether PyTorch has one."""

_CpuGenerator = torch.Generator


class _AnyGenerator(type(_CpuGenerator)):  # type: ignore[misc]
    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, _CpuGenerator)


class Generator(_CpuGenerator, metaclass=_AnyGenerator):  # type: ignore[misc, valid-type]
    """One for the device is the CPU's kind, and only says otherwise."""

    def __new__(cls, device: Any = "cpu") -> Any:
        return super().__new__(cls) if names_the_device(device) else _CpuGenerator(device)

    def __init__(self, device: Any = "cpu") -> None:
        pass

    device = DEVICE


class _DeviceContext:
    def __init__(self, device: Any) -> None:
        check_device(device)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        pass


def _of_device(answer: object) -> Callable[..., object]:
    def ask(device: Any = None) -> object:
        check_device(device)
        return answer

    return ask


def _always(answer: object) -> Callable[..., object]:
    return lambda *args, **kwargs: answer


def _properties(gpu: Gpu) -> SimpleNamespace:
    return SimpleNamespace(
        name=f"AMD {gpu.processor}, emulated by wavelift",
        gcnArchName=gpu.target,
        major=gpu.version[0],
        minor=gpu.version[1],
        multi_processor_count=gpu.compute_units,
        max_threads_per_multi_processor=gpu.max_threads_per_unit,
        max_threads_per_block=gpu.max_workgroup_size,
        regs_per_multiprocessor=gpu.registers_per_workgroup,
        shared_memory_per_block=gpu.lds_bytes,
        shared_memory_per_multiprocessor=gpu.lds_bytes,
        warp_size=gpu.wave_size,
        total_memory=gpu.memory_bytes,
        L2_cache_size=4 << 20,
        is_integrated=0,
        is_multi_gpu_board=0,
    )


def _random_numbers() -> dict[str, object]:
    """The device shares the CPU's default generator."""
    shared = torch.default_generator

    def seed_with(seed: int) -> None:
        shared.manual_seed(int(seed))

    def set_state(state: Any, device: Any = None) -> None:
        shared.set_state(state)

    return {
        **dict.fromkeys(["manual_seed", "manual_seed_all"], seed_with),
        **dict.fromkeys(["seed", "seed_all"], shared.seed),
        "initial_seed": shared.initial_seed,
        "default_generators": (shared,),
        "get_rng_state": lambda device=None: shared.get_state(),
        "get_rng_state_all": lambda: [shared.get_state()],
        "set_rng_state": set_state,
        "set_rng_state_all": lambda states: set_state(*states),
    }


def replacements(gpu: Gpu) -> list[tuple[object, dict[str, object]]]:
    properties = _properties(gpu)
    in_streams = ["Event", "Stream", "current_stream", "default_stream", "set_stream", "stream", "synchronize"]
    statistics = ["memory_allocated", "memory_reserved", "max_memory_allocated", "max_memory_reserved"]
    resets = ["reset_peak_memory_stats", "reset_max_memory_allocated", "reset_accumulated_memory_stats"]
    cuda = {
        **{name: getattr(streams, name) for name in in_streams},
        **_random_numbers(),
        **dict.fromkeys(["is_available", "is_initialized", "is_bf16_supported"], _always(True)),
        **dict.fromkeys(["init", "empty_cache", "ipc_collect", *resets], _always(None)),
        **dict.fromkeys(statistics, _of_device(0)),
        "mem_get_info": _of_device((gpu.memory_bytes, gpu.memory_bytes)),
        "is_current_stream_capturing": _always(False),
        "device_count": _always(1),
        "current_device": _always(0),
        "set_device": check_device,
        "device": _DeviceContext,
        "device_of": lambda tensor: _DeviceContext(None),
        "get_arch_list": lambda: [gpu.processor],
        "get_device_properties": _of_device(properties),
        "get_device_name": _of_device(properties.name),
        "get_device_capability": _of_device(gpu.version),
    }
    return [
        (torch.cuda, cuda),
        # No profiler listens.
        (torch.cuda.nvtx, dict.fromkeys(["mark", "range_push", "range_pop", "range_start", "range_end"], _always(0))),
        (torch.version, {"hip": _HIP_VERSION, "cuda": None}),
        (torch, {"Generator": Generator}),
    ]
