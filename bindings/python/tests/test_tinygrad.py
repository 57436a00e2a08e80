"""Needs tinygrad."""

import ctypes
import pickle
import subprocess
import sys

import numpy as np
import pytest
from tinygrad import Context, Device, Tensor, dtypes
from tinygrad.device import CompileError
from tinygrad.runtime.autogen import amdgpu_kd, hsa
from tinygrad.runtime.support.elf import elf_loader
from tinygrad_model import classify, emulated_device, parameters

import wavelift.tinygrad

on_each_arch = pytest.mark.parametrize("arch", ["gfx942", "gfx950", "gfx1100", "gfx1201"])


@pytest.fixture(autouse=True)
def enabled():
    wavelift.tinygrad.enable()
    with Context(PARALLEL=0):
        yield


def assert_tinygrad_can_launch(code):
    """Goes the way of tinygrad's AMDProgram, and checks the code against all that its launches set up."""
    image, sections, relocations = elf_loader(code)
    assert relocations == []
    text, rodata = (next(section for section in sections if section.name == name) for name in (".text", ".rodata"))
    descriptor = amdgpu_kd.llvm_amdhsa_kernel_descriptor_t.from_buffer_copy(image, rodata.header.sh_addr)
    assert rodata.header.sh_size == ctypes.sizeof(descriptor)
    entry = rodata.header.sh_addr + descriptor.kernel_code_entry_byte_offset
    assert entry % 256 == 0 and text.content.endswith(bytes(image[entry : text.header.sh_addr + text.header.sh_size]))
    assert text.header.sh_addr <= entry < text.header.sh_addr + text.header.sh_size

    kernarg_pointer, wave32 = hsa.AMD_KERNEL_CODE_PROPERTIES_ENABLE_SGPR_KERNARG_SEGMENT_PTR, 0x400
    assert descriptor.kernel_code_properties & ~wave32 == kernarg_pointer
    is_wgp_mode = descriptor.compute_pgm_rsrc1 >> 29 & 1
    assert not is_wgp_mode
    [kernel] = wavelift.CodeObject(code).kernels.values()
    assert not [argument for argument in kernel.arguments if argument.kind.startswith("hidden")]
    assert wavelift.CodeObject(code).check() == []


def on_device(arch, function, *arrays):
    """Gives the function's result, and the kernels that it took."""
    device = emulated_device(arch)
    earlier = len(device.loaded)
    result = function(*(Tensor(array, device=device.device) for array in arrays)).numpy()
    kernels = device.loaded[earlier:]
    assert kernels
    for code in kernels:
        assert_tinygrad_can_launch(code)
    return result, kernels


def classify_in_numpy(images, filters, hidden, output):
    windows = np.lib.stride_tricks.sliding_window_view(images[:, 0].astype(np.float64), (3, 3), (1, 2))
    maps = np.einsum("nyxij,fij->nfyx", windows, filters[:, 0]).clip(0)
    x = maps.reshape(2, 4, 4, 2, 4, 2).max((3, 5)).reshape(2, -1) @ hidden
    logits = np.tanh((x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)) @ output
    return logits - np.log(np.exp(logits).sum(1, keepdims=True))


@on_each_arch
def test_a_small_model(arch):
    result, _ = on_device(arch, classify, *parameters())
    np.testing.assert_allclose(result, classify_in_numpy(*parameters()), atol=1e-4)


@on_each_arch
def test_tensor_cores(arch):
    a, b = np.random.default_rng(0).standard_normal((2, 32, 32)).astype(np.float16)
    result, [code] = on_device(arch, lambda a, b: a.matmul(b, dtype=dtypes.float), a, b)
    assert ("v_mfma" if arch.startswith("gfx9") else "v_wmma") in wavelift.CodeObject(code).disassemble()
    np.testing.assert_allclose(result, a.astype(np.float64) @ b, atol=1e-4)


def test_a_kernel_that_calls_tinygrads_fp8_function():
    x = np.array([0.5, 1.1, -3.3, 1000], np.float32)
    result, _ = on_device("gfx950", lambda x: x.cast(dtypes.fp8e4m3).contiguous().float(), x)
    assert result.tolist() == [0.5, 1.125, -3.25, 448]


def test_the_loader_takes_a_relocatable_too(examples):
    _, sections, relocations = elf_loader(wavelift.compile(examples / "saxpy.ll", "gfx1100", emit="obj"))
    start = {section.name: section.header.sh_addr for section in sections}
    [(place, symbol, kind, addend)] = relocations
    rel64, entry_field = 5, amdgpu_kd.llvm_amdhsa_kernel_descriptor_t.kernel_code_entry_byte_offset.offset
    assert (kind, place) == (rel64, start[".rodata"] + entry_field)
    assert start[".rodata"] + symbol - place + addend == start[".text"]


def test_the_null_device_compiles_with_wavelift():
    with Context(DEV="NULL:AMDLLVM:gfx1100"):
        (Tensor.empty(64, 64) @ Tensor.empty(64, 64)).relu().realize()
        assert isinstance(Device.default.compiler, wavelift.tinygrad.WaveliftCompiler)


def test_a_worker_process_uses_wavelift_too():
    program = "import pickle, sys; print(type(pickle.load(sys.stdin.buffer).compiler).__name__)"
    renderer = pickle.dumps(emulated_device("gfx1100").renderer)
    assert subprocess.check_output([sys.executable, "-c", program], input=renderer) == b"WaveliftCompiler\n"


def test_a_device_that_is_open_already_changes_over():
    renderer = emulated_device("gfx1100").renderer
    renderer.compiler = None
    wavelift.tinygrad.enable()
    assert isinstance(renderer.compiler, wavelift.tinygrad.WaveliftCompiler)


def test_each_processor_has_its_own_cache_and_errors_are_tinygrads():
    first, second = (wavelift.tinygrad.WaveliftCompiler(arch) for arch in ("gfx942", "gfx1100"))
    source = "define amdgpu_kernel void @k() { ret void }"
    assert "wavelift" in first.cachekey
    assert [wavelift.CodeObject(each.compile_cached(source)).target for each in (first, second)] == [
        "gfx942",
        "gfx1100",
    ]
    with pytest.raises(CompileError, match="expected a type"):
        first.compile("define oops")
