"""`kernel[grid](...)` on tensors. Needs Triton and PyTorch."""

import contextvars
import inspect
import os
import runpy
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

import wavelift
from wavelift.triton import emulate

pytestmark = pytest.mark.torch


@pytest.fixture
def gpu():
    with emulate("gfx942", cuda=False) as emulation:
        yield emulation


@triton.jit
def scale(out, x, out_step, x_step, n, factor, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + i * x_step, mask=i < n)
    tl.store(out + i * out_step, factor * values, mask=i < n)


def line_of(kernel, text):
    lines, first = inspect.getsourcelines(kernel.fn)
    return first + next(index for index, line in enumerate(lines) if text in line)


@pytest.mark.parametrize(("device", "wave"), [("gfx942", 64), ("gfx1201", 32)])
def test_views_are_changed_in_place_on_the_device_that_is_named(torch, device, wave):
    x, out = torch.arange(600.0).reshape(200, 3), torch.zeros(200, 2)
    with emulate(device, cuda=False) as emulation:
        kernel = scale[(4,)](out[:, 1], x.T[2], 2, 3, 200, 2.0, BLOCK=64)
    assert torch.equal(out, torch.stack([torch.zeros(200), 2 * x[:, 2]], 1))
    assert (wavelift.CodeObject(kernel.kernel).target, kernel.metadata.warp_size) == (device, wave)
    assert emulation.launches == 1 and kernel.n_regs > 0


def test_an_empty_grid_runs_nothing_and_an_empty_tensor_is_no_fault(torch, gpu):
    out = torch.ones(4)
    scale[(0,)](out, out, 1, 1, 4, 2.0, BLOCK=64)
    scale[(1,)](out, torch.empty(0), 1, 1, 0, 2.0, BLOCK=64)
    assert out.tolist() == [1] * 4 and gpu.launches == 1


def test_a_fault_names_the_argument_and_the_line(torch, gpu):
    with pytest.raises(wavelift.KernelFault) as fault:
        scale[(1,)](torch.zeros(64), torch.zeros(60), 1, 1, 61, 2.0, BLOCK=64)
    assert "offset 240 of the storage of argument x, which has 240 bytes" in str(fault.value)
    assert f"{__file__}:{line_of(scale, 'tl.load')}:" in str(fault.value)


def test_a_warning_points_at_the_launch(torch):
    with emulate("gfx942", checks={"global-bounds": "warn"}), pytest.warns(wavelift.KernelWarning) as caught:
        scale[(1,)](torch.zeros(60), torch.zeros(64), 1, 1, 61, 2.0, BLOCK=64)
    assert [(each.filename, each.message.check) for each in caught] == [(__file__, "global-bounds")]


@triton.jit
def scalars(out, pair, small: tl.int8, large, flag, half: tl.float16, brain: tl.bfloat16, double: tl.float64, nothing):
    tl.static_assert(nothing is None)
    values = (tl.load(pair[0]), pair[1][0], small, large >> 40, flag, half, brain, double)
    for index in tl.static_range(8):
        tl.store(out + index, values[index].to(tl.float64))


def test_arguments_of_every_kind(torch, gpu):
    out, pair = torch.zeros(8, dtype=torch.float64), (triton.reinterpret(torch.tensor([-1]), tl.uint8), (7,))
    scalars[(1,)](out, pair, -3, 2**63 + 2**41, True, 0.5, 1 + 2**-7 + 2**-8, 0.1, None)
    assert out.tolist() == [255, 7, -3, 2**23 + 2, 1, 0.5, 1 + 2**-7, 0.1]


@triton.jit
def gather(out, table):
    x = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.float32))
    tl.store(out + tl.program_id(0), tl.load(x))


def test_a_table_reaches_the_live_tensors_whose_addresses_were_taken(torch, gpu):
    parts, out = [torch.full((4,), float(value)) for value in range(3)], torch.zeros(3)
    addresses = [parts[2][1:].data_ptr(), parts[1].untyped_storage().data_ptr()]
    table = torch.tensor([*addresses, triton.reinterpret(parts[0], tl.int32).data_ptr()])
    gather[(3,)](out, table)
    assert out.tolist() == [2, 1, 0]
    del parts[2]
    with pytest.raises(wavelift.KernelFault, match="global-bounds"):
        gather[(1,)](out, table)


def test_an_earlier_argument_is_out_of_reach(torch, gpu):
    other, out = torch.ones(64), torch.zeros(1)
    scale[(1,)](other, other, 1, 1, 64, 2.0, BLOCK=64)
    with pytest.raises(wavelift.KernelFault, match="global-bounds"):
        gather[(1,)](out, torch.tensor([other.numpy().ctypes.data]))


@triton.jit
def copy_tile(out, source):
    target = tl.make_tensor_descriptor(out, [8, 16], [16, 1], [8, 16])
    target.store([0, 0], source.load([4, 0]))


def test_descriptors_from_the_host_and_the_kernel(torch, gpu):
    x, out = torch.rand(10, 16), torch.zeros(8, 16)
    copy_tile[(1,)](out, TensorDescriptor.from_tensor(x, [8, 16], padding="nan"))
    assert torch.equal(out[:6], x[4:]) and out[6:].isnan().all()


@triton.jit
def meet(arrived, out):
    tl.atomic_add(arrived, 1)
    while tl.atomic_add(arrived, 0) < tl.num_programs(0):
        pass
    tl.store(out + tl.program_id(0), tl.atomic_add(arrived, 0))


def test_the_programs_of_a_cooperative_grid_meet(torch, gpu):
    arrived, out = torch.zeros(1, dtype=torch.int32), torch.zeros(8, dtype=torch.int32)
    meet[(8,)](arrived, out, launch_cooperative_grid=True)
    assert out.tolist() == [8] * 8
    with pytest.raises(wavelift.LaunchError, match="cooperative"):
        meet[(1 << 20,)](arrived, out, launch_cooperative_grid=True)


@triton.jit
def chatty(x):
    value = tl.load(x + tl.program_id(0))
    tl.device_print("value", value)
    tl.device_assert(value < 9, "value is too large")


def test_printing_comes_before_a_failed_assertion(torch, gpu, capsys):
    chatty[(2,)](torch.tensor([7, 8], dtype=torch.int32), debug=True, num_warps=1)
    assert set(capsys.readouterr().out.splitlines()) == {f"pid ({i}, 0, 0) idx () value: {7 + i}" for i in range(2)}
    with pytest.raises(wavelift.KernelFault, match="value is too large") as fault:
        chatty[(1,)](torch.tensor([9], dtype=torch.int32), debug=True, num_warps=1)
    assert f"{__file__}:{line_of(chatty, 'device_assert')}" in str(fault.value)
    assert "value: 9" in capsys.readouterr().out


@pytest.mark.skipif(triton.__version__ < "3.8", reason="Triton 3.7 has no global scratch on AMD's GPUs")
def test_scratch_comes_from_the_programs_allocator(torch, gpu, tmp_path):
    (path := tmp_path / "k.ttgir").write_text(WITH_SCRATCH)
    kernel, made = triton.compile(str(path)), []

    def allocate(size, alignment, stream):
        made.append(torch.zeros(size // 4, dtype=torch.int32))
        return made[-1]

    def run():
        triton.set_allocator(allocate)
        kernel[(3, 1, 1)](5)

    contextvars.copy_context().run(run)
    assert made[0].view(3, -1)[:, 0].tolist() == [5] * 3


WITH_SCRATCH = """
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 1 : i32, ttg.target = "hip:gfx942", "ttg.threads-per-warp" = 64 : i32} {
  tt.func public @k(%value: i32) {
    %scratch = ttg.global_scratch_alloc {alignment = 16 : i32, nbytes = 16 : i32} : !tt.ptr<i32>
    tt.store %scratch, %value : !tt.ptr<i32>
    tt.return
  }
}"""


@triton.jit
def count_forever(x):
    while tl.atomic_add(x, 1) >= 0:
        pass


def test_ctrl_c_stops_a_kernel(torch, gpu):
    x = torch.zeros(1, dtype=torch.int64)

    def interrupt_once_it_runs():
        while not x.numpy()[0]:
            pass
        signal.raise_signal(signal.SIGINT)

    threading.Thread(target=interrupt_once_it_runs).start()
    with pytest.raises(KeyboardInterrupt):
        count_forever[(1,)](x)
    x.zero_()
    scale[(100,)](torch.zeros(4), torch.zeros(4), 1, 1, 4, 2.0, BLOCK=64)
    assert x.item() == 0


def tuned(**options):
    @triton.autotune([triton.Config({"STEPS": steps}) for steps in (0, 9, 1, 5)], ["n"], **options)
    @triton.heuristics({"IS_EVEN": lambda arguments: arguments["n"] % 2 == 0})
    @triton.jit
    def kernel(total, n, STEPS: tl.constexpr, IS_EVEN: tl.constexpr):
        tl.static_assert(IS_EVEN and STEPS > 0)
        for _ in tl.static_range(STEPS):
            tl.atomic_add(total, 1)

    return kernel


@pytest.mark.parametrize(("choice", "steps", "launches"), [("first", 9, 1), (3, 5, 1), (4, 9, 1), ("all", 1, 4)])
def test_autotuning_does_not_depend_on_time(torch, choice, steps, launches):
    def never(*arguments, **options):
        raise AssertionError

    kernel, total = tuned(reset_to_zero=["total"], do_bench=never), torch.tensor([100])
    with emulate("gfx942", autotune=choice) as emulation:
        kernel[(1,)](total, 2)
    assert (total.item(), emulation.launches) == (steps, launches)


def test_nothing_is_left_for_a_real_gpu_to_find(torch):
    kernel, before = tuned(cache_results=True), (triton.runtime.driver._active, torch.Tensor.data_ptr)
    wavelift.triton.disable()
    with emulate("gfx942"):
        compiled = kernel[(1,)](torch.tensor([0]), 2)
        with pytest.raises(wavelift.OptionsError, match="already"):
            emulate("gfx1100")
    assert not list(Path(os.environ["TRITON_CACHE_DIR"]).rglob("*.autotune.json"))
    assert not kernel.cache and not kernel.fn.fn.device_caches and compiled.module is None
    assert before == (triton.runtime.driver._active, torch.Tensor.data_ptr) and not torch.cuda.is_available()
    assert triton.compile(compiled.src, target=compiled.metadata.target).kernel != compiled.kernel


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device": "mi300"}, "mi300"),
        ({"device": "gfx11-generic"}, "one processor"),
        ({"autotune": "best"}, "best"),
        ({"checks": {"bounds": "warn"}}, "global-bounds"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(wavelift.OptionsError, match=message):
        emulate(**{"device": "gfx942", **options})


PROGRAM = """
import sys
import torch, triton, triton.language as tl
import neighbour

@triton.jit
def fill(x, value):
    tl.store(x + tl.arange(0, 8), value)

def test_fill(size=8):
    x = torch.zeros(size, device=neighbour.DEVICE)
    fill[(1,)](x, 3.0)
    assert x.is_cuda and x.sum() == 24

if __name__ == "__main__":
    test_fill()
    print(sys.argv[1:])
    test_fill(7)
"""


def python(folder, *arguments):
    (folder / "test_program.py").write_text(PROGRAM)
    (folder / "neighbour.py").write_text("import torch\nDEVICE = torch.device('cuda', torch.cuda.current_device())")
    return subprocess.run([sys.executable, "-m", *arguments], capture_output=True, text=True, check=False)


def test_a_script_gets_its_arguments_and_a_fault_ends_it(tmp_path):
    script = tmp_path / "test_program.py"
    run = python(tmp_path, "wavelift.triton", "--device", "gfx1100", script, "--device", "--", "-h")
    assert (run.returncode, run.stdout) == (1, "['--device', '--', '-h']\n")
    assert run.stderr.startswith("error: kernel fill") and "argument x" in run.stderr
    assert all(f"{script}:{line}" in run.stderr for line in (8, 12, 18))


def test_the_example_runs(examples, capsys):
    with emulate("gfx950") as emulation:
        runpy.run_path(str(examples / "triton_add.py"))
    assert emulation.launches == 1 and "agree on AMD gfx950" in capsys.readouterr().out


def test_a_spawned_process_has_the_gpu_and_may_choose_another(tmp_path):
    (script := tmp_path / "parent.py").write_text("""
import multiprocessing, test_program, wavelift.triton

def work():
    test_program.test_fill()
    wavelift.triton.emulate("gfx1100")
    print(test_program.torch.cuda.get_device_capability())

if __name__ == "__main__":
    multiprocessing.get_context("spawn").Process(target=work).start()
""")
    run = python(tmp_path, "wavelift.triton", "--device", "gfx942", script)
    assert run.stdout == "(11, 0)\n", run.stderr


def test_the_plugin_is_ready_for_a_conftest(tmp_path):
    (tmp_path / "conftest.py").write_text("import neighbour")
    run = python(tmp_path, "pytest", "-p", "wavelift.pytest_plugin", "--wavelift-device=gfx942", tmp_path)
    assert run.returncode == 0 and "1 launches on gfx942" in run.stdout, run.stdout + run.stderr
