"""Puts the emulator in the place of tinygrad's `AMD` device."""

import re
from collections.abc import Callable
from typing import Unpack

from tinygrad.device import Buffer, Compiled, Device
from tinygrad.helpers import DEV
from tinygrad.tensor import Tensor

from .. import _launch, _native, emulator
from .._errors import OptionsError
from .._profiling import Profiled
from ._compiler import enable
from ._device import EmulatedDevice


class Emulation(Profiled):
    """What `emulate` has set up."""

    def __init__(self, processor: str, options: _launch.RunOptions) -> None:
        super().__init__()
        self.launches = 0
        """How many kernels have been run."""
        self._processor, self._options = processor, options

    def _open(self, name: str) -> Compiled:
        suffix = name.partition(":")[2]
        processor = _checked(suffix) if suffix.startswith("gfx") else self._processor
        return EmulatedDevice(name, processor, self._options, self._note_launch)

    def _note_launch(self, gpu: emulator.Device) -> None:
        self.launches += 1
        if self._options.get("profile"):
            self._keep_profiles_of(gpu)


_current: Emulation | None = None


def emulate(device: str, **options: Unpack[_launch.RunOptions]) -> Emulation:
    """For the rest of the process, tinygrad's `AMD` device is an emulated GPU, and is the default device.

    `AMD:1` and so on are further GPUs of the same kind, and a name such as `AMD:gfx1201` gives one of another.

    Args:
        device: The processor, such as `gfx1100`. A later call may name the same one, to change the options.
        options: Those of `wavelift.emulator.launch`, such as `strict` and `find_races`, for every launch.

    Raises:
        OptionsError: An option is wrong, or `AMD` is another GPU already.
    """
    global _current
    # Refuses an unknown check now, and not at the first launch.
    _native.Device(_checked(device), _launch.settings(**options)["levels"])
    if _current is None:
        if any(_is_amd(name) for name in Device._opened_devices):
            raise OptionsError("tinygrad has opened an AMD GPU already; call emulate before the first Tensor")
        _current = Emulation(device, options)
        _install(_current._open)
    elif _current._processor != device:
        raise OptionsError(f'AMD is an emulated {_current._processor} already; use device="AMD:{device}" for another')
    else:
        _current._options.clear()  # type: ignore[attr-defined]
        _current._options.update(options)
    DEV.value = "AMD:LLVM"
    return _current


def _install(open_device: Callable[[str], Compiled]) -> None:
    enable()
    get_class, buffer_of = Device.get_class, Tensor._buffer

    def buffer(tensor: Tensor) -> Buffer:
        """To read a tensor that is on no device or on several, tinygrad would use its CPU device, which needs clang."""
        needs_device = _is_amd(Device.DEFAULT) and not isinstance(tensor.uop.device, str)
        return buffer_of(tensor.contiguous().clone(Device.DEFAULT) if needs_device else tensor)

    Tensor._buffer = buffer  # type: ignore[assignment, method-assign]
    Device.get_class = lambda name: open_device if _is_amd(name) else get_class(name)  # type: ignore[assignment]


def _is_amd(name: str) -> bool:
    return name.partition(":")[0] == "AMD"


def _checked(processor: str) -> str:
    """tinygrad's own device refuses the others, and its renderer would give them RDNA 3's matrix instructions."""
    if not re.fullmatch(r"gfx(942|950|1[12]\w\w)", processor):
        raise OptionsError(
            f"tinygrad runs on gfx942, gfx950, and processors such as gfx1100 or gfx1201, not {processor!r}"
        )
    return processor
