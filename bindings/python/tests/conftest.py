import os
import tempfile

import pytest


def pytest_configure(config):
    """Gives Triton and tinygrad empty caches, before either is imported, and keeps tinygrad from looking for a GPU."""
    folder = tempfile.TemporaryDirectory()
    config.add_cleanup(folder.cleanup)
    os.environ.update(TRITON_CACHE_DIR=f"{folder.name}/triton", CACHEDB=f"{folder.name}/tinygrad.db", DEV="PYTHON")
    # Triton 3.9 warns unless it is told.
    os.environ["TRITON_DEFAULT_FP_FUSION"] = "1"
    # This is no library, so tinygrad fails if anything calls LLVM.
    os.environ["LLVM_PATH"] = __file__


@pytest.fixture
def examples(pytestconfig):
    return pytestconfig.rootpath / "examples"


@pytest.fixture
def torch():
    """Only tests that are marked `torch` ask for this, so the others can be collected without it."""
    import torch

    return torch
