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


def is_wavelifts(kernel, optimize=True):
    options = {"target": kernel.metadata.arch, "contract": kernel.metadata.enable_fp_fusion}
    return kernel.asm["hsaco"] == wavelift.compile(kernel.asm["llir"], optimize=optimize, **options)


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


def test_llvms_optimizer_runs_only_on_request():
    def is_optimized(kernel):
        return "norecurse" in kernel.asm["llir"]

    kernel = build_multiply_add()
    assert is_wavelifts(kernel) and not is_optimized(kernel)
    wavelift.triton.enable(llvm_optimizer=True)
    kernel = build_multiply_add()
    assert is_wavelifts(kernel, optimize=False) and is_optimized(kernel)
    wavelift.triton.disable()
    assert is_optimized(build_multiply_add())


@on_each_arch
def test_matmul(arch):
    a, b, c = random(40, 72), random(72, 50), np.zeros((40, 50), np.float32)
    kernel = build(matmul, arch, {"TILE": 32, "STEP": 32})
    assert ("v_mfma" if arch.startswith("gfx9") else "v_wmma") in kernel.asm["amdgcn"]
    run(kernel, [2, 2], c, a, b, 40, 50, 72)
    np.testing.assert_allclose(c, a.astype(np.float64) @ b, atol=1e-4)


@on_each_arch
def test_attention(arch):
    check_attention(build(attention, arch, {"TILE": 32, "WIDTH": 32}, num_warps=2), run)


def check_attention(kernel, start):
    (q, k, v), out = random(3, 64, 32), np.zeros((64, 32), np.float32)
    start(kernel, [2], out, q, k, v, 32**-0.5)
    scores = np.where(np.tri(64, dtype=bool), q.astype(np.float64) @ k.T * 32**-0.5, -np.inf)
    np.testing.assert_allclose(out, softmax_of(scores) @ v, atol=2e-3)


@triton.jit
def described_matmul(c, a, b, m, n, k, TILE: tl.constexpr, STEP: tl.constexpr):
    left = tl.make_tensor_descriptor(a, [m, k], [k, 1], [TILE, STEP])
    right = tl.make_tensor_descriptor(b, [k, n], [n, 1], [STEP, TILE])
    row, column, total = tl.program_id(0) * TILE, tl.program_id(1) * TILE, tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, STEP):
        total = tl.dot(left.load([row, start]), right.load([start, column]), total)
    tl.make_tensor_descriptor(c, [m, n], [n, 1], [TILE, TILE]).store([row, column], total)


@pytest.mark.skipif(triton.__version__.startswith("3.7"), reason="its gfx1250 is a draft")
@pytest.mark.parametrize("by_wavelift", [True, False])
def test_gfx1250_with_its_transfers_and_high_registers(by_wavelift):
    if not by_wavelift:
        wavelift.triton.disable()
    a, b = random(144, 112), random(112, 80)
    sizes = ["*fp32", "*fp16", "*fp16", *["i32:16"] * 3]
    for function, tile, expected in [
        (matmul, 128, ["global_load_async_to_lds", "s_set_vgpr_msb"]),
        (described_matmul, 64, ["tensor_load_to_lds", "tensor_store_from_lds"]),
    ]:
        kernel = build(function, "gfx1250", {"TILE": tile, "STEP": 32}, sizes, num_warps=2)
        assert is_wavelifts(kernel) == by_wavelift and all(name in kernel.asm["amdgcn"] for name in expected)
        c = np.zeros((144, 80), np.float32)
        launch(kernel, [-(-144 // tile), -(-80 // tile)], c, a, b, 144, 80, 112)
        np.testing.assert_allclose(c, a.astype(np.float64) @ b, atol=1e-4)
    check_attention(build(attention, "gfx1250", {"TILE": 32, "WIDTH": 32}, num_warps=2), launch)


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


@pytest.mark.parametrize("is_set_first", [True, False])
def test_another_hook_still_runs(is_set_first):
    calls = []

    def hook(*arguments):
        calls.append(len(arguments))
        return f"key {is_set_first}", "hash"

    if is_set_first:
        wavelift.triton.disable()
    knobs.runtime.add_stages_inspection_hook = hook
    if is_set_first:
        wavelift.triton.enable()
    assert is_wavelifts(build_multiply_add()) and calls == [0, 5]
    wavelift.triton.disable()
    assert knobs.runtime.add_stages_inspection_hook is hook


def test_a_hook_may_chain_to_the_last_and_be_taken_away():
    last, seen = knobs.runtime.add_stages_inspection_hook, []

    def hook(*arguments):
        if not arguments:
            return "chained", "chained"
        stages = arguments[1]
        stage = stages["amdgcn"]
        stages["amdgcn"] = lambda ir, metadata: seen.append(ir) or stage(ir, metadata)
        return last(*arguments)

    knobs.runtime.add_stages_inspection_hook = hook
    assert is_wavelifts(build_multiply_add()) and len(seen) == 1
    for restored in [last, None]:
        knobs.runtime.add_stages_inspection_hook = restored
        assert is_wavelifts(build_multiply_add())


def test_arguments_must_have_the_types_of_the_signature(tmp_path):
    kernel, out = build_multiply_add(), np.zeros(1, np.float32)
    (tmp_path / "k.ttgir").write_text(kernel.asm["ttgir"])
    from_file = triton.compile(str(tmp_path / "k.ttgir"), target=kernel.metadata.target)
    wrong = [(np.zeros(1), 1), (np.zeros(1, np.int32), 1), (np.int64(0), 1), (out, out), (out, None), (out, 1j)]
    for each in [kernel, from_file]:
        launch(each, [1], out, np.int32(2), 3, np.float64(4))
        assert out[0] == 10
        for pointer, number in wrong:
            with pytest.raises(wavelift.LaunchError, match=r"argument [01] has the type \*?fp?32"):
                launch(each, [1], pointer, number, 1, 1)


def test_bfloats_are_given_as_their_bits():
    kernel = build(multiply_add, "gfx942", {}, ["*bf16", "bf16", "bf16", "bf16"])
    out = np.zeros(1, np.uint16)
    launch(kernel, [1], out, np.float16(1.5), 2, 0.5)
    assert (out.astype(np.uint32) << 16).view(np.float32) == 3.5
    with pytest.raises(wavelift.LaunchError, match="bfloat16, not float16"):
        launch(kernel, [1], out.view(np.float16), 1, 1, 1)


def test_an_integer_must_be_the_multiple_that_the_kernel_assumes():
    signature = {"out": "*i32", "a": "i32", "b": "i32", "c": "i32"}
    source = triton.compiler.ASTSource(multiply_add, signature, {}, {(1,): [["tt.divisibility", 16]]})
    kernel, out = triton.compile(source, target=build_multiply_add().metadata.target), np.zeros(1, np.int32)
    launch(kernel, [1], out, 32, 2, 1)
    assert out[0] == 65
    with pytest.raises(wavelift.LaunchError, match="multiples of 16, not 1000"):
        launch(kernel, [1], out, 1000, 2, 1)


def test_other_vendors_stages_are_left_alone():
    stages = {"llir": None, "ptx": None, "cubin": None}
    knobs.runtime.add_stages_inspection_hook(None, stages, None, None, 90)
    assert stages == {"llir": None, "ptx": None, "cubin": None}


@pytest.mark.skipif(triton.__version__.startswith("3.7"), reason="wavelift has every processor that it has")
def test_a_processor_that_only_triton_has_is_named():
    with pytest.raises(wavelift.OptionsError, match="gfx1251"):
        build(multiply_add, "gfx1251", {}, ["*fp32", "fp32", "fp32", "fp32"])


def test_what_cannot_be_done_is_named():
    kernel, x = build(softmax, "gfx942", {"BLOCK": 1024}), np.zeros(4, np.float32)
    with pytest.raises(wavelift.LaunchError, match=r"\(\*fp32, \*fp32, i32\)"):
        launch(kernel, [1], x, x)
    for wrong in [2**31, 1.5, float("nan")]:
        with pytest.raises(wavelift.LaunchError, match="i32"):
            launch(kernel, [1], x, x, wrong)
