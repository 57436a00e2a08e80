"""A small model in tinygrad, and a device that runs AMD kernels in the emulator, for the tests."""

import numpy as np
from tinygrad import Device, Tensor
from tinygrad.device import Program
from tinygrad.renderer.llvmir import AMDLLVMRenderer

from wavelift import emulator

SHAPES = [(2, 1, 10, 10), (4, 1, 3, 3), (64, 16), (16, 10)]


def parameters():
    return [np.random.default_rng(shape).standard_normal(shape).astype(np.float32) / 2 for shape in SHAPES]


def classify(images: Tensor, filters: Tensor, hidden: Tensor, output: Tensor) -> Tensor:
    features = images.conv2d(filters).relu().max_pool2d().flatten(1)
    return ((features @ hidden).layernorm().tanh() @ output).log_softmax()


class EmulatedProgram(Program):
    def __init__(self, device, elf):
        self.elf = elf
        device.loaded.append(elf.lib)

    def __call__(self, *buffers, global_size=(1, 1, 1), local_size=(1, 1, 1), vals=(), **_):
        arguments = [np.frombuffer(buffer, np.uint8) for buffer in buffers] + [np.int32(value) for value in vals]
        grid = np.multiply(global_size, local_size)
        emulator.launch(self.elf.lib, self.elf.name, *arguments, grid=grid, workgroup=local_size)


def emulated_device(arch):
    """Takes one of tinygrad's devices whose memory is the host's, and gives it the renderer of an AMD device."""
    device = Device[f"PYTHON:{int(arch[3:], 16)}"]
    device.renderers, device.arch, device.runtime_t = [AMDLLVMRenderer], arch, EmulatedProgram
    device.loaded = getattr(device, "loaded", [])
    return device
