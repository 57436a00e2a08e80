"""Needs tinygrad."""

import json
import subprocess
import sys

import numpy as np
import pytest
from tinygrad import Context, Device, Tensor, TinyJit, Variable, dtypes
from tinygrad.device import Buffer
from tinygrad.dtype import _to_np_dtype

import wavelift.tinygrad


@pytest.fixture(autouse=True)
def emulation():
    # Leaving the block puts the default device back.
    with Context(PARALLEL=0, DEV="PYTHON"):
        yield wavelift.tinygrad.emulate("gfx1100")


def test_it_is_the_default_device_and_counts_launches(emulation):
    before = emulation.launches
    assert (Tensor([1, 2, 3]) * 2).tolist() == [2, 4, 6]
    assert (Device.DEFAULT, Device.default.renderer.target.arch, emulation.launches) == ("AMD", "gfx1100", before + 1)


@pytest.mark.parametrize("device", ["AMD", "AMD:gfx950"])
def test_every_dtype(device):
    for dtype in dtypes.all:
        # tinygrad emulates the types that the renderer lacks, and each of these is exact in all of them.
        x = Tensor(np.array([0, 1, 2, 3], np.float32), device=device).cast(dtype).contiguous()
        expected = [0, 1, 1, 1] if dtype == dtypes.bool else [0, 2, 4, 6]
        assert (x + x).contiguous().float().tolist() == expected, dtype
        if dtypes.is_int(dtype):
            extremes = np.array([dtype.min, dtype.max], _to_np_dtype(dtype))
            assert (~Tensor(extremes, device=device)).tolist() == extremes[::-1].tolist()


def test_the_jit_replays_with_new_buffers_and_variables():
    @TinyJit
    def total(x):
        return (x * 2).contiguous().sum().realize()

    for length in range(1, 6):
        x = Tensor(np.arange(10, dtype=np.int32) + length).realize()
        assert total(x[: Variable("n", 1, 10).bind(length)]).item() == 2 * sum(range(length, 2 * length))


def test_a_view_shares_its_buffer():
    x = Tensor(np.arange(8, dtype=np.int32)).realize()
    view = x.uop.buffer.view(2, dtypes.int32, 12).ensure_allocated()
    assert view.numpy().tolist() == [3, 4]
    view.copy_from(Buffer("PYTHON", 2, dtypes.int32, initial_value=bytes(8)))
    assert (x + 1).tolist() == [1, 2, 3, 1, 1, 6, 7, 8]


def test_sharded_tensors_and_constants_are_read_without_the_cpu_device():
    x = Tensor(np.arange(16, dtype=np.float32).reshape(4, 4)).shard(("AMD", "AMD:1"), axis=0)
    assert x.sum(0).tolist() == [24, 28, 32, 36]
    assert (x + 1).numpy()[3].tolist() == [13, 14, 15, 16]
    assert Tensor(2.0).exp2().item() == 4
    assert "CPU" not in Device._opened_devices


def test_a_freed_buffer_is_a_fault():
    x = Tensor(np.arange(64, dtype=np.float32)).realize()
    alias = Tensor.from_blob(x.uop.buffer._buf.address, (64,), dtype=dtypes.float32, device="AMD")
    assert alias.sum().item() == 2016
    x.uop.buffer.deallocate()
    with pytest.raises(wavelift.KernelFault, match="use after free"):
        alias.max().item()


def test_options_can_change_and_the_processor_cannot():
    wavelift.tinygrad.emulate("gfx1100", instruction_limit=2)
    with pytest.raises(wavelift.KernelFault, match="instruction limit"):
        (Tensor([1, 2, 3]) * 5).realize()
    with pytest.raises(wavelift.OptionsError, match="AMD:gfx942"):
        wavelift.tinygrad.emulate("gfx942")
    with pytest.raises(wavelift.OptionsError, match="tinygrad runs on"):
        wavelift.tinygrad.emulate("gfx1030")


SCRIPT = """
import sys
from tinygrad import Device, Tensor

def test_it():
    x = Tensor([1, 2, 3]) * 2
    assert ((x.contiguous() + 1).sum().item(), Device.default.renderer.target.arch) == (15, "gfx942")

if __name__ == "__main__":
    test_it()
    print(sys.argv[1:])
"""


def run(folder, *arguments):
    (folder / "test_script.py").write_text(SCRIPT)
    return subprocess.run([sys.executable, "-m", *arguments], cwd=folder, capture_output=True, text=True, check=False)


def test_the_command_runs_a_script_with_worker_processes(tmp_path, monkeypatch):
    monkeypatch.setenv("PARALLEL", "1")
    ran = run(tmp_path, "wavelift.tinygrad", "--device", "gfx942", "test_script.py", "--device")
    assert (ran.returncode, ran.stdout, ran.stderr) == (0, "['--device']\n", "")
    ran = run(tmp_path, "wavelift.tinygrad", "--device", "gfx942", "--instruction-limit", "2", "test_script.py")
    assert ran.returncode == 1 and ran.stderr.startswith("error: kernel ")
    assert ran.stderr.count("\n  from ") == 2 and "test_script.py:7" in ran.stderr, ran.stderr


def test_the_pytest_plugin(tmp_path, monkeypatch):
    monkeypatch.setenv("PARALLEL", "0")
    ran = run(tmp_path, "pytest", "-p", "wavelift.pytest_plugin", "--wavelift-device", "gfx942", "--wavelift-tinygrad")
    assert ran.returncode == 0 and "wavelift: 2 launches on gfx942" in ran.stdout, ran.stdout


@pytest.mark.parametrize("runner", ["script", "pytest"])
def test_a_run_ends_with_its_profiles(runner, tmp_path):
    program = "from tinygrad import Tensor\ndef test(): assert (Tensor([1, 2]) * 2).tolist() == [2, 4]\n"
    (path := tmp_path / "test_double.py").write_text(program + ("test()" if runner == "script" else ""))
    flags = ["device=gfx1100", "profile", f"profile-json={tmp_path / 'profiles'}"]
    if runner == "script":
        words = ["wavelift.tinygrad", *(f"--{flag}" for flag in flags)]
    else:
        words = ["pytest", "-p", "wavelift.pytest_plugin", *(f"--wavelift-{flag}" for flag in [*flags, "tinygrad"])]
    run = subprocess.run([sys.executable, "-m", *words, path], capture_output=True, text=True, check=True)
    profile = json.loads((tmp_path / "profiles").read_text())
    assert f"{profile['kernel']} on gfx1100: {profile['cycles']} modelled cycles" in run.stdout + run.stderr
