import ctypes
import json
import mmap
import signal
import struct
import sys
import threading

import numpy as np
import pytest

import wavelift
from wavelift import emulator

# Stores to `first`, then copies `second` to `out`.
STORE_THEN_COPY = """define amdgpu_kernel void @k(ptr addrspace(1) %first, ptr addrspace(1) %second, ptr addrspace(1) %out) {
  store i32 7, ptr addrspace(1) %first
  %value = load i32, ptr addrspace(1) %second
  store i32 %value, ptr addrspace(1) %out
  ret void
}"""
ONE = {"grid": 1, "workgroup": 1}


@pytest.fixture
def saxpy(examples):
    code = wavelift.compile(examples / "saxpy.ll", "gfx942")
    return lambda *arguments, **options: emulator.launch(
        code, "saxpy", *arguments, **{"grid": 128, "workgroup": 64, **options}
    )


def operands(count=100):
    x = np.arange(count, dtype=np.float32)
    return [np.int32(100), np.float32(2), x, np.ones_like(x), np.zeros_like(x)]


def test_a_kernel_changes_arrays_in_place(saxpy):
    n, a, x, y, out = operands()
    x.flags.writeable = False
    stats = saxpy(n, a.tobytes(), x, y, out.reshape(10, 10), grid=[np.int64(128)], model_cycles=True)
    np.testing.assert_array_equal(out, 2 * x + y)
    assert stats.waves == 2 and stats.cycles > 0 and stats.instructions > 0


def test_a_launch_gives_its_profile_and_a_device_sums_them(saxpy, examples):
    assert saxpy(*operands()).profile is None
    stats = saxpy(*operands(), profile=True)
    assert (stats.profile.kernel, stats.profile.cycles) == ("saxpy", stats.cycles)
    assert (
        f"saxpy on gfx942: {stats.cycles} modelled cycles" in str(stats.profile) and "s_endpgm" in stats.profile.listing
    )
    device = emulator.Device()
    module = device.load(wavelift.compile(examples / "saxpy.ll", "gfx942"))
    cycles = [module.launch("saxpy", *operands(), grid=128, workgroup=64, profile=True).cycles for _ in range(3)]
    [profile] = device.take_profiles()
    assert (profile.cycles, json.loads(profile.json)["launches"], device.take_profiles()) == (sum(cycles), 3, [])


def test_arrays_that_overlap_share_device_memory():
    code = wavelift.compile(STORE_THEN_COPY, "gfx1100")
    memory, out = np.zeros(4, np.int32), np.zeros((), np.int32)
    emulator.launch(code, "k", memory[2:], memory[2:3], out, **ONE)
    assert (memory.tolist(), out) == ([0, 0, 7, 0], 7)
    read_only = memory[1:]
    read_only.flags.writeable = False
    emulator.launch(code, "k", memory[1:], read_only, memory, **ONE)
    assert memory.tolist() == [7, 7, 7, 0]


def test_null_local_and_struct_arguments():
    code = wavelift.compile(
        """define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %null, ptr addrspace(3) %lds, {i16, i32} %s) {
          %field = extractvalue {i16, i32} %s, 1
          store volatile i32 %field, ptr addrspace(3) %lds
          %value = load volatile i32, ptr addrspace(3) %lds
          %address = ptrtoint ptr addrspace(1) %null to i32
          %sum = add i32 %value, %address
          store i32 %sum, ptr addrspace(1) %out
          ret void
        }""",
        "gfx1201",
    )
    out, pair = np.zeros(1, np.int32), np.array((1, 42), np.dtype("i2,i4", align=True))[()]
    emulator.launch(code, "k", out, None, emulator.Local(4), pair, **ONE)
    assert out[0] == 42


def test_a_check_is_allowed_warned_of_or_denied(saxpy):
    n, a, x, y, out = operands()
    with pytest.warns(wavelift.KernelWarning, match="out of bounds") as caught:
        saxpy(n, a, x[:99], y, out, checks={"global-bounds": "warn"}, strict=False)
    assert [(each.message.check, each.filename) for each in caught] == [("global-bounds", __file__)]
    assert out[98:].tolist() == [197, 1]
    saxpy(n, a, x[:99], y, out, checks={"global-bounds": "allow"}, strict=True)
    with pytest.raises(wavelift.KernelFault) as fault:
        saxpy(n, a, x[:99], y, out, checks={"global-bounds": "warn"}, strict=True)
    assert fault.value.check == "global-bounds"
    for checks in [{"global-bound": "warn"}, {"global-bounds": "off"}]:
        with pytest.raises(wavelift.OptionsError, match="global-bounds"):
            saxpy(n, a, x, y, out, checks=checks)


def test_findings_are_appended_as_json(saxpy, tmp_path):
    (n, a, x, y, out), path = operands(), tmp_path / "findings"
    with pytest.warns(wavelift.KernelWarning) as caught:
        saxpy(n, a, x[:99], y, out, checks={"global-bounds": "warn"}, json=path)
    with pytest.raises(wavelift.KernelFault) as fault:
        saxpy(n, a, x, y[:99], out, json=path)
    assert path.read_text() == caught[0].message.json + fault.value.json
    findings = [json.loads(line) for line in path.read_text().splitlines()]
    assert [(each["kind"], each["allocation"]["name"]) for each in findings] == [
        ("warning", "argument 2"),
        ("fault", "argument 3"),
    ]


def test_a_fault_names_the_argument_and_changes_nothing(saxpy):
    n, a, x, y, out = operands()
    with pytest.raises(wavelift.KernelFault, match="argument 2"):
        saxpy(n, a, x[:80], y, out)
    assert not out.any()
    with pytest.raises(wavelift.KernelFault, match="instruction limit"):
        saxpy(n, a, x, y, out, instruction_limit=3)


COUNT = """define amdgpu_kernel void @k(ptr addrspace(1) %x, i32 %rounds) {
entry:
  br label %again
again:
  %i = phi i32 [0, %entry], [%next, %again]
  %old = atomicrmw volatile add ptr addrspace(1) %x, i32 1 monotonic
  %next = add i32 %i, 1
  %more = icmp ne i32 %next, %rounds
  br i1 %more, label %again, label %done
done:
  ret void
}"""


def test_launches_of_several_threads_on_one_array_add_up():
    code, x = wavelift.compile(COUNT, "gfx942"), np.zeros(1, np.int32)
    arguments = (code, "k", x, np.int32(2000))
    threads = [threading.Thread(target=emulator.launch, args=arguments, kwargs=ONE) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert x[0] == 6000


def test_what_the_host_writes_during_a_launch_is_kept(monkeypatch):
    x, native = np.zeros(2, np.int32), wavelift._native.launch

    def launch_and_write(*arguments):
        x[1] = 9
        return native(*arguments)

    monkeypatch.setattr(wavelift._native, "launch", launch_and_write)
    emulator.launch(wavelift.compile(COUNT, "gfx942"), "k", x, np.int32(3), **ONE)
    assert x.tolist() == [3, 9]


def test_ctrl_c_stops_a_launch_that_would_not_end():
    code, x = wavelift.compile(COUNT, "gfx942"), np.zeros(1, np.int32)
    threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        emulator.launch(code, "k", x, np.int32(0), grid=1 << 20, workgroup=1, instruction_limit=1 << 60)
    emulator.launch(code, "k", x, np.int32(3), **ONE)
    assert x[0] == 3


def test_a_bundle_is_code_too():
    name, code = b"hipv4-amdgcn-amd-amdhsa--gfx1100", wavelift.compile(COUNT, "gfx1100")
    table = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<4Q", 1, 4096, len(code), len(name)) + name
    bundle, x = table.ljust(4096, b"\0") + code, np.zeros(1, np.int32)
    emulator.launch(bundle, "k", x, np.int32(3), **ONE)
    assert x[0] == 3
    with pytest.raises(wavelift.LaunchError, match="nothing loads"):
        emulator.launch(bundle, "k", x, np.int32(3), device="gfx942", **ONE)


def test_races_are_found_on_request():
    code = wavelift.compile(STORE_THEN_COPY, "gfx942")
    memory = np.zeros(2, np.int32)
    arguments = (code, "k", memory, memory[1:], memory)
    emulator.launch(*arguments, grid=2, workgroup=1)
    with pytest.raises(wavelift.KernelFault, match="race"):
        emulator.launch(*arguments, grid=2, workgroup=1, find_races=True)


@pytest.mark.parametrize(
    ("index", "argument", "message"),
    [
        (1, 2, "numpy.float32"),
        (1, 2.0, "numpy.float32"),
        (1, np.float64(2), "8 bytes"),
        (2, [1.0], "list"),
        (2, np.zeros(200, np.float32)[::2], "contiguous"),
        (2, np.zeros(100, ">f4"), "little-endian"),
        (2, np.zeros(100, object), "little-endian"),
    ],
)
def test_an_unsuitable_argument_is_named(saxpy, index, argument, message):
    arguments = operands()
    arguments[index] = argument
    with pytest.raises(wavelift.LaunchError, match=f"argument {index}.*{message}"):
        saxpy(*arguments)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"grid": 0}, wavelift.OptionsError, "grid"),
        ({"grid": (1, 1, 1, 1)}, wavelift.LaunchError, "dimensions"),
        ({"workgroup": 2048}, wavelift.LaunchError, "workgroup"),
        ({"device": "gfx1100"}, wavelift.LaunchError, "does not fit"),
        ({"device": "mi300"}, wavelift.OptionsError, "mi300"),
    ],
)
def test_an_unsuitable_launch_is_named(saxpy, options, error, message):
    with pytest.raises(error, match=message):
        saxpy(*operands(), **options)


@pytest.mark.parametrize("function", ["compile", "launch"])
def test_the_gil_is_released(function, saxpy, examples, monkeypatch):
    """With switching all but off, the other thread runs only while this one has let go of the GIL."""
    inside, seen, done = [False], threading.Event(), threading.Event()
    native = getattr(wavelift._native, function)

    def watched(*arguments):
        inside[0] = True
        result = native(*arguments)
        inside[0] = False
        return result

    def watch():
        while not done.wait(0.0001):
            if inside[0]:
                seen.set()

    monkeypatch.setattr(wavelift._native, function, watched)
    interval, watcher = sys.getswitchinterval(), threading.Thread(target=watch)
    sys.setswitchinterval(1000)
    watcher.start()
    try:
        for _ in range(1000):
            wavelift.compile(examples / "saxpy.ll", "gfx942") if function == "compile" else saxpy(*operands())
            if seen.is_set():
                break
    finally:
        done.set()
        watcher.join()
        sys.setswitchinterval(interval)
    assert seen.is_set()


SPAN_THEN_FAULT = """define amdgpu_kernel void @k(ptr addrspace(1) %x, i64 %offset, ptr addrspace(1) %null) {
  %at = getelementptr i8, ptr addrspace(1) %x, i64 %offset
  store volatile <4 x i32> splat (i32 -1), ptr addrspace(1) %at, align 1
  %old = atomicrmw volatile add ptr addrspace(1) %x, i32 1 monotonic
  store volatile i32 0, ptr addrspace(1) %null
  ret void
}"""


@pytest.mark.parametrize("start", [0, 3])
@pytest.mark.parametrize("offset", [4, 61, (16 << 10) - 5, 40_001 - 16])
def test_a_fault_puts_back_stores_and_atomics_wherever_they_were(start, offset):
    code = wavelift.compile(SPAN_THEN_FAULT, "gfx942")
    before = np.random.default_rng(0).integers(0, 200, 40_001, np.uint8)
    x = np.empty(start + before.size, np.uint8)[start:]
    x[:] = before
    with pytest.raises(wavelift.KernelFault, match="null pointer"):
        emulator.launch(code, "k", x, np.int64(offset), None, **ONE)
    np.testing.assert_array_equal(x, before)
    emulator.launch(code, "k", x, np.int64(offset), np.zeros(1, np.int32), **ONE)
    assert np.flatnonzero(x != before).tolist() == [0, *range(offset, offset + 16)]


def test_undoing_keeps_what_the_host_wrote_beside_the_kernel(monkeypatch):
    x, native = np.zeros(8, np.int32), wavelift._native.launch

    def launch_and_write(*arguments):
        try:
            return native(*arguments)
        finally:
            x[1] = 9

    monkeypatch.setattr(wavelift._native, "launch", launch_and_write)
    with pytest.raises(wavelift.KernelFault):
        emulator.launch(wavelift.compile(SPAN_THEN_FAULT, "gfx942"), "k", x, np.int64(8), None, **ONE)
    assert x.tolist() == [0, 9, 0, 0, 0, 0, 0, 0]


def test_a_launch_touches_only_the_pages_that_its_kernel_does():
    """Any copy of the array would read pages that cannot be read."""
    memory = mmap.mmap(-1, 256 << 20)
    x = np.frombuffer(memory, np.int32)
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(x.ctypes.data + (1 << 20)), ctypes.c_size_t(255 << 20), 0) == 0
    emulator.launch(wavelift.compile(COUNT, "gfx942"), "k", x, np.int32(3), **ONE)
    assert x[0] == 3


def test_a_read_only_array_is_never_changed(saxpy):
    n, a, x, y, _ = operands()
    with pytest.raises(wavelift.KernelFault, match="read-only part of argument 4"):
        saxpy(n, a, x, y, np.frombuffer(bytes(400), np.float32))
    memory = np.zeros(150, np.float32)
    read_only = memory[:100]
    read_only.flags.writeable = False
    with pytest.raises(wavelift.LaunchError, match="argument 4.*read-only"):
        saxpy(n, a, x, memory[50:], read_only)
    assert not memory.any()
