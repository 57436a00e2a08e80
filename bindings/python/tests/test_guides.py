"""Needs Triton and tinygrad."""

import re
import subprocess
import sys

import pytest


@pytest.mark.parametrize("page", ["python", "triton", "tinygrad"])
def test_the_program_in_a_guide_runs(page, pytestconfig, tmp_path):
    text = (pytestconfig.rootpath / f"docs/{page}.md").read_text()
    [program] = re.findall(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    (path := tmp_path / "guide.py").write_text(program)
    assert "assert " in program
    subprocess.run([sys.executable, path], check=True)
