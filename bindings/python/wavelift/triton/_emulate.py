"""Turns the emulated GPU on for a process, and off again."""

import contextlib
import functools
import gc
import multiprocessing.spawn
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Self, Unpack
from unittest import mock

import triton
from triton.compiler import CompiledKernel
from triton.compiler.compiler import max_shared_mem
from triton.runtime import Autotuner, JITFunction

from .. import _launch, _native
from .._errors import OptionsError
from .._gpu import Gpu
from .._profiling import Profiled
from . import _autotuning, _stages


class Emulation(Profiled):
    """What `emulate` has set up. It lasts until `close`, or the end of a `with` block."""

    def __init__(self) -> None:
        super().__init__()
        self.launches = 0
        """How many kernels have been run."""
        self._undo = contextlib.ExitStack()
        self._is_inherited = False

    def close(self) -> None:
        """Puts Triton and PyTorch back as they were."""
        self._undo.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


_current: Emulation | None = None
"""Also keeps it alive for a caller who drops it."""


def emulate(
    device: str,
    *,
    cuda: bool = True,
    autotune: Literal["first", "all"] | int = "first",
    **options: Unpack[_launch.RunOptions],
) -> Emulation:
    """From now on, `kernel[grid](...)` compiles with wavelift, and runs in the emulator on PyTorch's CPU tensors.

    Args:
        device: The target ID of the GPU, such as `gfx942`.
        cuda: Let PyTorch pretend that this GPU is its `"cuda"` device.
        autotune: `"first"` takes the first config that compiles and fits, and runs no other. A number starts that search
            at the config of that index. `"all"` runs each once, and takes the one with the fewest instructions.
        options: Those of `wavelift.emulator.launch`, such as `strict` and `find_races`, for every launch.

    Raises:
        OptionsError: An option is wrong, or another emulation has not been closed.
        ImportError: PyTorch is not installed.
    """
    global _current
    if _current and _current._is_inherited:
        _current.close()
    if _current:
        raise OptionsError("a GPU is being emulated already; close that emulation first")
    if autotune not in ("first", "all") and not isinstance(autotune, int):
        raise OptionsError(f'autotune must be "first", "all" or the index of a config, not {autotune!r}')
    gpu, settings = Gpu.named(device), _launch.settings(**options)
    _native.Device(device, settings["levels"])  # Refuses an unknown check now, and not at the first launch.
    _forget_kernels()

    from .. import _cuda
    from . import _driver, _tensors

    emulation = Emulation()
    with contextlib.ExitStack() as undo:
        if not _stages.is_enabled():
            _stages.enable()
            undo.callback(_stages.disable)
        driver = _driver.Driver(gpu, settings, emulation, "cuda:0" if cuda else "cpu")
        undo.enter_context(mock.patch.object(triton.runtime.driver, "_active", driver))
        undo.callback(_forget_kernels)
        _tensors.watch_addresses(undo)
        _autotuning.replace(undo, autotune, driver.count_instructions)
        if cuda:
            _cuda.stand_in(undo, gpu)
        _pass_to_new_processes(undo, functools.partial(emulate, device, cuda=cuda, autotune=autotune, **options))
        _current = emulation
        undo.callback(_end)
        emulation._undo = undo.pop_all()
    return emulation


@dataclass
class _Inheritance:
    """Starts an emulation where it is unpickled."""

    start: Callable[[], Emulation]

    def __reduce__(self) -> tuple[object, ...]:
        return _inherit, (self.start,)


def _inherit(start: Callable[[], Emulation]) -> None:
    """The new process imports the program again, which may then call `emulate` itself."""
    if not _current:
        start()._is_inherited = True


def _pass_to_new_processes(undo: contextlib.ExitStack, start: Callable[[], Emulation]) -> None:
    """A process that `multiprocessing` starts anew unpickles this before it imports the program."""
    prepare = multiprocessing.spawn.get_preparation_data

    def prepare_with_gpu(name: str) -> dict[str, object]:
        return prepare(name) | {"wavelift": _Inheritance(start)}

    undo.enter_context(mock.patch.object(multiprocessing.spawn, "get_preparation_data", prepare_with_gpu))


def _end() -> None:
    global _current
    _current = None


def _forget_kernels() -> None:
    """Triton keeps what it has loaded and tuned by the device's index alone, and has no list of where."""
    max_shared_mem.cache_clear()
    for each in gc.get_objects():
        kind = type(each)
        if issubclass(kind, JITFunction):
            each.device_caches.clear()
        elif issubclass(kind, Autotuner):
            each.cache.clear()
        elif issubclass(kind, CompiledKernel) and getattr(getattr(each, "module", None), "is_emulated", False):
            each.module = each.function = each._run = None
