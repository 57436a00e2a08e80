"""The `wavelift` command, as the package provides it."""

import os
import signal
import subprocess
import sys

import pytest

WAVELIFT = [sys.executable, "-m", "wavelift"]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def run(*words):
    return subprocess.run([*WAVELIFT, *words], capture_output=True, check=False)


def test_it_runs_a_kernel_and_gives_the_commands_statuses(examples):
    launch = ["--device", "gfx942", "--kernel", "collatz", "--grid", "8", "--workgroup", "8"]
    assert run("run", examples / "collatz.ll", *launch, "out:-:8xi32").stdout == b"0 1 7 2 5 8 16 3\n"
    assert run("run", examples / "collatz.ll", *launch, "null").returncode == 1
    wrong = run("compile")
    assert wrong.returncode == 2 and b"Usage: wavelift compile" in wrong.stderr


def test_exec_loads_the_library_and_passes_any_bytes():
    ran = run(
        "exec", "--", "sh", "-c", 'grep -q libwavelift_hip /proc/$$/maps && printf "$0"; exit 7', os.fsdecode(b"\xff")
    )
    assert (ran.returncode, ran.stdout, ran.stderr) == (7, b"\xff", b"")


def test_pythons_handling_of_signals_does_not_show():
    masks = ["grep", "^Sig[BI]", "/proc/self/status"]
    assert run("exec", *masks).stdout == subprocess.check_output(masks)
    script = ["sh", "-c", "trap 'exit 9' INT; echo; while :; do sleep 0.02; done"]
    with subprocess.Popen([*WAVELIFT, "exec", *script], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait() == 9
