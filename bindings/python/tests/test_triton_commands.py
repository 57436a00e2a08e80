"""What the script runner and the pytest plugin do before they need PyTorch. Needs Triton."""

import subprocess
import sys

import pytest


def python(*arguments):
    return subprocess.run([sys.executable, "-m", *arguments], capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([__file__], 2, "--device is required"),
        (["--device", "mi300", __file__], 2, "mi300"),
        (["--device", "gfx942", "missing.py"], 1, "missing.py"),
    ],
)
def test_a_wrong_call_is_named(arguments, status, message):
    run = python("wavelift.triton", *arguments)
    assert run.returncode == status and run.stderr.startswith("error: ") and message in run.stderr


def test_the_plugin_does_nothing_unless_asked(tmp_path):
    test = "import sys\ndef test(): assert not {'numpy', 'torch', 'triton'} & sys.modules.keys()"
    (tmp_path / "test_inert.py").write_text(test)
    command = ["pytest", "-p", "wavelift.pytest_plugin", tmp_path]
    assert python(*command).returncode == 0
    wrong = python(*command, "--wavelift-device=mi300")
    assert wrong.returncode == pytest.ExitCode.USAGE_ERROR and "mi300" in wrong.stderr
