"""What an emulated GPU says of itself when Triton or PyTorch asks."""

import re
from dataclasses import dataclass

from . import _native
from ._errors import OptionsError


@dataclass(frozen=True)
class Gpu:
    target: str
    processor: str
    version: tuple[int, int]
    lds_bytes: int

    compute_units = 8
    """Persistent kernels start a program for each, and split their work to suit. Real counts would only cost time."""
    max_workgroup_size = 1024
    max_threads_per_unit = 2048
    registers_per_workgroup = 65536
    memory_bytes = 16 << 30
    clock_khz = 2_000_000
    memory_bus_bits = 1024

    @staticmethod
    def named(target: str) -> "Gpu":
        lds_bytes = _native.lds_bytes(target)
        name = re.fullmatch(r"(gfx(\d+)(\d)\w)(:.*)?", target)
        if not name:
            raise OptionsError(f"the device must be one processor, such as gfx942, and not {target!r}")
        return Gpu(target, name[1], (int(name[2]), int(name[3])), lds_bytes)

    @property
    def wave_size(self) -> int:
        """HIP's, and so Triton's."""
        return 32 if self.version[0] >= 10 else 64
