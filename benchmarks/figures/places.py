"""Folders of the repository."""

from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
PYTHON_PACKAGE = ROOT / "bindings/python/wavelift"
PYTHON_TESTS = ROOT / "bindings/python/tests"
