"""Compiles tinygrad's kernels for AMD GPUs with wavelift, and runs them in the emulator."""

from ._compiler import WaveliftCompiler, enable
from ._emulate import Emulation, emulate

__all__ = ["Emulation", "WaveliftCompiler", "emulate", "enable"]
