"""Makes Triton use wavelift for AMD GPUs, and runs its kernels on the CPU."""

from ._compiled import launch
from ._emulate import Emulation, emulate
from ._stages import disable, enable

__all__ = ["Emulation", "disable", "emulate", "enable", "launch"]
