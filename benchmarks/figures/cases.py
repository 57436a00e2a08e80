"""A kernel of the benchmark set, as it is stored: a folder with its IR, its buffers and a `case.json`."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]

IR = "optimized.ll"
"""What the front end gives to LLVM's back end."""
RAW_IR = "unoptimized.ll"
"""The same before LLVM's optimizer, where the front end has none of its own."""


@dataclass(frozen=True)
class Launch:
    kernel: str
    grid: Sequence[int]
    """In work-items."""
    workgroup: Sequence[int]
    arguments: Sequence[str]
    """As `wavelift run` takes them, with the files of buffers named from the case's folder."""
    dynamic_lds: int


def store(
    folder: Path,
    kernel: str,
    groups: Sequence[int],
    workgroup: Sequence[int],
    arguments: Sequence[Array | np.generic | None],
    dynamic_lds: int = 0,
) -> None:
    """Writes the launch of `groups` workgroups. An array is a buffer, a scalar a value, and `None` a null pointer."""
    folder.mkdir(parents=True)

    def spell(index: int, argument: Array | np.generic | None) -> str:
        if isinstance(argument, np.ndarray):
            np.save(folder / f"{index}.npy", argument)
            return f"inout:{index}.npy"
        return "null" if argument is None else f"hex:{argument.tobytes().hex()}"

    grid = [count * size for count, size in zip(groups, workgroup, strict=True)]
    launch = Launch(kernel, grid, workgroup, [spell(*each) for each in enumerate(arguments)], dynamic_lds)
    (folder / "case.json").write_text(json.dumps(asdict(launch)))


def load(folder: Path) -> Launch:
    return Launch(**json.loads((folder / "case.json").read_text()))


class Data:
    """Arguments that are the same on every run."""

    def __init__(self) -> None:
        self.random = np.random.default_rng(0)

    def floats(self, *shape: int, dtype: npt.DTypeLike = np.float32) -> Array:
        return self.random.standard_normal(shape).astype(dtype)

    def positive(self, *shape: int, dtype: npt.DTypeLike = np.float32) -> Array:
        return self.random.uniform(0.5, 2, shape).astype(dtype)

    def integers(self, bound: int, *shape: int, dtype: npt.DTypeLike = np.int32) -> Array:
        return self.random.integers(bound, size=shape).astype(dtype)
