"""Needs Triton."""

from pathlib import Path

import numpy as np
import pytest
import triton
import triton.language as tl
from triton import knobs
from triton.runtime.cache import get_override_manager
from triton_kernels import attention, build, matmul, softmax

import wavelift.triton
from wavelift.triton import launch

on_each_arch = pytest.mark.parametrize("arch", ["gfx942", "gfx950", "gfx1100", "gfx1201"])


@pytest.fixture(autouse=True)
def enabled():
    with knobs.runtime.scope():
        wavelift.triton.enable()
        yield


@triton.jit
def multiply_add(out, a, b, c):
    tl.store(out, a * b + c)


def build_multiply_add(**options):
    return build(multiply_add, "gfx942", {}, ["*fp32", "fp32", "fp32", "fp32"], **options)


def is_wavelifts(kernel):
    options = {"target": kernel.metadata.arch, "contract": kernel.metadata.enable_fp_fusion}
    return kernel.asm["hsaco"] == wavelift.compile(kernel.asm["llir"], **options)


def run(kernel, grid, *arguments):
    assert is_wavelifts(kernel) and wavelift.CodeObject(kernel.asm["hsaco"]).check() == []
    launch(kernel, grid, *arguments)


def random(*shape, dtype=np.float16):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def softmax_of(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


@on_each_arch
def test_softmax(arch):
    x = random(3, 700, dtype=np.float32)
    out = np.zeros_like(x)
    run(build(softmax, arch, {"BLOCK": 1024}), [3], out, x, 700)
    np.testing.assert_allclose(out, softmax_of(x), rtol=1e-5)


@on_each_arch
def test_matmul(arch):
    a, b, c = random(40, 72), random(72, 50), np.zeros((40, 50), np.float32)
    kernel = build(matmul, arch, {"TILE": 32, "STEP": 32})
    assert ("v_mfma" if arch.startswith("gfx9") else "v_wmma") in kernel.asm["amdgcn"]
    run(kernel, [2, 2], c, a, b, 40, 50, 72)
    np.testing.assert_allclose(c, a.astype(np.float64) @ b, atol=1e-4)


@on_each_arch
def test_attention(arch):
    (q, k, v), out = random(3, 64, 32), np.zeros((64, 32), np.float32)
    run(build(attention, arch, {"TILE": 32, "WIDTH": 32}, num_warps=2), [2], out, q, k, v, 32**-0.5)
    scores = np.where(np.tri(64, dtype=bool), q.astype(np.float64) @ k.T * 32**-0.5, -np.inf)
    np.testing.assert_allclose(out, softmax_of(scores) @ v, atol=2e-3)


def test_the_cache_is_apart_and_the_entries_are_those_of_llvm():
    ours = build_multiply_add()
    wavelift.triton.disable()
    theirs = build_multiply_add()
    wavelift.triton.enable()
    wavelift.triton.enable()
    assert is_wavelifts(ours) and not is_wavelifts(theirs)
    assert theirs.hash != ours.hash == build_multiply_add().hash
    assert ours.asm.keys() == theirs.asm.keys()
    assert ours.metadata._replace(hash=None) == theirs.metadata._replace(hash=None)
    assert ".vgpr_count" in ours.asm["amdgcn"]
    our_kernel, their_kernel = (wavelift.CodeObject(kernel.kernel).kernels[kernel.name] for kernel in (ours, theirs))
    assert our_kernel.arguments == their_kernel.arguments


@pytest.mark.parametrize(("fuses", "expected"), [(True, 2**-26), (False, 0)])
def test_fp_fusion_is_obeyed(fuses, expected):
    out = np.ones(1, np.float32)
    run(build_multiply_add(enable_fp_fusion=fuses), [1], out, 1 + 2**-13, 1 + 2**-13, -1 - 2**-12)
    assert out[0] == expected


def test_edited_assembly_overrides_the_kernel(tmp_path):
    kernel, out = build_multiply_add(enable_fp_fusion=False), np.zeros(1, np.float32)
    with knobs.compilation.scope(), knobs.cache.scope():
        knobs.compilation.override, knobs.cache.override_dir = True, str(tmp_path)
        edited = kernel.asm["amdgcn"].replace("v_add_f32", "v_max_f32")
        (folder := Path(get_override_manager(kernel.src.hash()).cache_dir)).mkdir()
        (folder / "multiply_add.amdgcn").write_text(edited)
        launch(build_multiply_add(enable_fp_fusion=False, num_stages=1), [1], out, 2, 3, 4)
    assert out[0] == 6


def test_an_earlier_hook_still_runs():
    calls = []

    def hook(*arguments):
        calls.append(len(arguments))
        return "key", "hash"

    knobs.runtime.add_stages_inspection_hook = hook
    wavelift.triton.enable()
    assert is_wavelifts(build_multiply_add()) and calls == [0, 5]
    wavelift.triton.disable()
    assert knobs.runtime.add_stages_inspection_hook is hook


def test_other_vendors_stages_are_left_alone():
    stages = {"llir": None, "ptx": None, "cubin": None}
    knobs.runtime.add_stages_inspection_hook(None, stages, None, None, 90)
    assert stages == {"llir": None, "ptx": None, "cubin": None}


def test_what_cannot_be_done_is_named():
    with pytest.raises(wavelift.OptionsError, match="gfx908"):
        build(multiply_add, "gfx908", {}, ["*fp32", "fp32", "fp32", "fp32"])
    kernel, x = build(softmax, "gfx942", {"BLOCK": 1024}), np.zeros(4, np.float32)
    with pytest.raises(wavelift.LaunchError, match=r"\(\*fp32, \*fp32, i32\)"):
        launch(kernel, [1], x, x)
    for wrong in [2**31, 1.5, float("nan")]:
        with pytest.raises(wavelift.LaunchError, match="i32"):
            launch(kernel, [1], x, x, wrong)
