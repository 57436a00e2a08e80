"""What tinygrad asks of a device: a renderer, an allocator and programs."""

import functools
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from tinygrad.device import Allocator, BufferSpec, Compiled, Program, TinyELF
from tinygrad.renderer.llvmir import AMDLLVMRenderer

from .. import emulator


class LLVMRenderer(AMDLLVMRenderer):
    """The name of the class makes it the `LLVM` of `DEV=AMD:LLVM`."""

    # It is in the key of what BEAM stores on disk, and a GPU must not be given what suited the emulator.
    suffix = "emulated"


class EmulatedDevice(Compiled):
    def __init__(
        self, name: str, processor: str, options: emulator.RunOptions, on_launch: Callable[[emulator.Device], None]
    ) -> None:
        self._gpu = emulator.Device(processor)
        self._releases: deque[Callable[[], None]] = deque()
        self.options, self.on_launch = options, on_launch
        super().__init__(name, _Allocator(self), [LLVMRenderer], _Program, arch=processor)

    def release_later(self, release: Callable[[], None]) -> None:
        """tinygrad frees in finalizers, which may run in the middle of any call of the emulator."""
        self._releases.append(release)

    @property
    def gpu(self) -> emulator.Device:
        while self._releases:
            self._releases.popleft()()
        return self._gpu


class _Allocator(Allocator[EmulatedDevice]):
    """Never reuses a buffer, as tinygrad's own do, so that the checks see stale pointers and unwritten bytes."""

    def __init__(self, device: EmulatedDevice) -> None:
        super().__init__(device)
        self._allocations = 0

    def _alloc(self, size: int, options: BufferSpec) -> emulator.Buffer:
        if options.external_ptr is not None:
            return emulator.Buffer(options.external_ptr, size)
        self._allocations += 1
        return self.dev.gpu.allocate(size, f"buffer {self._allocations}", zeroed=options.zero)

    def _free(self, opaque: emulator.Buffer, options: BufferSpec) -> None:
        if options.external_ptr is None:
            self.dev.release_later(functools.partial(self.dev._gpu.free, opaque))

    def _copyin(self, dest: emulator.Buffer, src: memoryview) -> None:
        self.dev.gpu.write(dest, src)

    def _copyout(self, dest: memoryview, src: emulator.Buffer) -> None:
        dest.cast("B")[:] = self.dev.gpu.read(src.part(0, dest.nbytes))

    def _offset(self, buf: emulator.Buffer, size: int, offset: int) -> emulator.Buffer:
        return buf.part(offset, size)


class _Program(Program[EmulatedDevice]):
    def __init__(self, dev: EmulatedDevice, obj: TinyELF) -> None:
        self._device, self._name = dev, obj.name
        self._argument_sizes = [dtype.itemsize for _, _, dtype, _ in obj.signature]
        self._module = dev.gpu.load(obj.lib)

    def __del__(self) -> None:
        if hasattr(self, "_module"):
            self._device.release_later(self._module.unload)

    def __call__(
        self,
        *bufs: emulator.Buffer,
        global_size: tuple[int, int, int] = (1, 1, 1),
        local_size: tuple[int, int, int] = (1, 1, 1),
        vals: tuple[int, ...] = (),
        wait: bool = False,
        **_: Any,
    ) -> float | None:
        sized = zip(vals, self._argument_sizes[len(bufs) :], strict=True)
        values = [(int(value) % 256**size).to_bytes(size, "little") for value, size in sized]
        grid = [groups * items for groups, items in zip(global_size, local_size, strict=True)]
        start = time.perf_counter()
        if all(grid):
            self._device.on_launch(self._module.device)
            self._module.launch(self._name, *bufs, *values, grid=grid, workgroup=local_size, **self._device.options)
        return time.perf_counter() - start if wait else None
