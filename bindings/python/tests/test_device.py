import gc
import signal
import threading
import weakref

import numpy as np
import pytest

import wavelift
from wavelift.emulator import Device

IR = """@total = addrspace(1) global i32 START

define amdgpu_kernel void @add(ptr addrspace(1) %x) {
  %value = load i32, ptr addrspace(1) %x
  %old = atomicrmw add ptr addrspace(1) @total, i32 %value monotonic
  store i32 %old, ptr addrspace(1) %x
  ret void
}

define amdgpu_kernel void @follow(ptr addrspace(1) %table) {
  %x = load ptr addrspace(1), ptr addrspace(1) %table
  store i32 7, ptr addrspace(1) %x
  ret void
}

define amdgpu_kernel void @forever(ptr addrspace(1) %x) {
  br label %again
again:
  %old = atomicrmw volatile add ptr addrspace(1) %x, i32 1 monotonic
  br label %again
}"""
ONE = {"grid": 1, "workgroup": 1}


def load(device, start=0):
    return device.load(wavelift.compile(IR.replace("START", str(start)), "gfx942"))


def number(device, buffer):
    return int.from_bytes(device.read(buffer), "little")


def test_memory_and_variables_last_between_launches():
    module = load(device := Device(), 100)
    buffer = device.allocate(12, "counts", zeroed=True)
    device.write(buffer.part(4), np.array([5, 6], np.int32))
    module.launch("add", buffer.part(4), **ONE)
    module.launch("add", buffer.part(8), **ONE)
    assert np.frombuffer(device.read(buffer), np.int32).tolist() == [0, 100, 105]
    assert number(device, module.variable("total")) == 111
    with pytest.raises(wavelift.LaunchError, match="12 bytes has no part of 13"):
        device.write(buffer, bytes(13))
    device.free(buffer)
    with pytest.raises(wavelift.KernelFault, match="counts, which has been freed"):
        module.launch("add", buffer, **ONE)
    with pytest.raises(wavelift.LaunchError, match="freed already"):
        device.free(buffer)


def test_modules_with_the_same_names_stay_apart_until_unloaded():
    device, x = Device("gfx942"), np.ones(1, np.int32)
    first, second = load(device, 1), load(device, 2)
    first.launch("add", x, **ONE)
    assert x[0] == 1
    first.unload()
    second.launch("add", x, **ONE)
    assert x[0] == 2
    for use in [lambda: first.launch("add", x, **ONE), lambda: first.variable("total"), first.unload]:
        with pytest.raises(wavelift.LaunchError, match="loaded"):
            use()


def test_mapped_memory_is_reached_by_its_own_address_and_kept_alive():
    module, x = load(device := Device()), np.zeros(2, np.int32)
    table = np.array([x[1:].ctypes.data])
    with pytest.raises(wavelift.KernelFault, match="global-bounds"):
        module.launch("follow", table, **ONE)
    buffer = device.map(x)
    module.launch("follow", table, **ONE)
    assert x.tolist() == [0, 7]
    alive = weakref.ref(x)
    del x
    gc.collect()
    assert alive() is not None
    device.free(buffer)
    gc.collect()
    assert alive() is None


def test_a_mapped_bytearray_cannot_move_and_bytes_cannot_change():
    module, memory = load(device := Device()), bytearray(4)
    device.write(device.map(memory), b"abcd")
    assert memory == b"abcd"
    with pytest.raises(BufferError):
        memory.extend(bytes(4096))
    with pytest.raises(wavelift.KernelFault, match="read-only part of text"):
        module.launch("add", device.map(bytes(64), "text"), **ONE)


def test_a_launch_has_stopped_when_ctrl_c_returns_and_the_next_one_runs():
    module, x = load(Device()), np.zeros(1, np.int32)

    def interrupt_once_it_runs():
        while not x[0]:
            pass
        signal.raise_signal(signal.SIGINT)

    threading.Thread(target=interrupt_once_it_runs).start()
    with pytest.raises(KeyboardInterrupt):
        module.launch("forever", x, grid=1 << 20, workgroup=1, instruction_limit=1 << 60)
    assert x[0] > 0
    x[0] = 0
    module.launch("add", np.zeros(1, np.int32), grid=20_000, workgroup=1)
    assert x[0] == 0


def test_threads_take_turns():
    module = load(device := Device())

    def work():
        for _ in range(50):
            module.launch("add", np.ones(1, np.int32), **ONE)

    threads = [threading.Thread(target=work) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert number(device, module.variable("total")) == 150
