"""IR to a code object."""

import functools
import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias, TypedDict, Unpack, overload

from . import _native
from ._code_object import CodeObject
from ._errors import OptionsError, in_range

Source: TypeAlias = str | bytes | bytearray | memoryview | os.PathLike[str]
"""A module of LLVM IR: its text, the bytes of its text or bitcode, or the path of a file with either."""


class _Options(TypedDict, total=False):
    libraries: Sequence[Source]
    optimize: bool
    features: str
    contract: bool
    code_object_version: Literal[4, 5, 6] | None
    preload_kernargs: int | Literal["all"]
    threads: int


@overload
def compile(
    ir: Source | Sequence[Source],
    target: str | None = None,
    *,
    emit: Literal["hsaco", "obj"] = "hsaco",
    **options: Unpack[_Options],
) -> CodeObject: ...
@overload
def compile(
    ir: Source | Sequence[Source],
    target: str | None = None,
    *,
    emit: Literal["asm", "ir", "lir", "mir"],
    **options: Unpack[_Options],
) -> str: ...
def compile(
    ir: Source | Sequence[Source],
    target: str | None = None,
    *,
    emit: str = "hsaco",
    **options: Unpack[_Options],
) -> CodeObject | str:
    """Links modules of LLVM IR and compiles them, with the GIL released.

    Args:
        ir: A module, or a list of them. A `str` is IR, never a path.
        target: A target ID, such as `gfx942` or `gfx90a:xnack-`. By default it comes from the IR's `target-cpu`.
        emit: `hsaco` is a code object for `hipModuleLoadData`, and `obj` a relocatable. The others are text.
        libraries: Modules from which only what is used is taken, such as ROCm's `ocml.bc`.
        optimize: Optimize the IR first, for front ends that do not.
        features: Modes for every function, such as `+cumode,+wavefrontsize64`.
        contract: Fuse multiplications with additions that lack the `contract` flag.
        code_object_version: 4, 5 or 6. By default it comes from the IR, and else it is 6.
        preload_kernargs: How many leading kernel arguments arrive in SGPRs, or `"all"`. By default none do.
        threads: How many functions are compiled at once. The default is one.

    Raises:
        OptionsError: An option is wrong.
        InputError: A module is not valid IR.
        CompileError: The IR uses what wavelift does not support, or does not fit the target.
        OSError: A file cannot be read.
    """
    output, _ = _run(ir, target, emit, False, **options)
    return CodeObject(output) if emit.strip() in ("hsaco", "obj") else output.decode()


class Outputs(NamedTuple):
    """What `compile_all` makes."""

    code: CodeObject
    assembly: str
    """The text that `emit="asm"` gives."""
    report: str
    """What each kernel uses, as text for people. `code.kernels` has the numbers."""


def compile_all(
    ir: Source | Sequence[Source],
    target: str | None = None,
    *,
    emit: Literal["hsaco", "obj"] = "hsaco",
    **options: Unpack[_Options],
) -> Outputs:
    """Gives the code object, its assembly and the report from one compile. Options and errors are those of `compile`."""
    if emit not in ("hsaco", "obj"):
        raise OptionsError(f"compile_all emits hsaco or obj, not {emit!r}")
    output, texts = _run(ir, target, emit, True, **options)
    assert texts
    return Outputs(CodeObject(output), *texts)


class Compiler:
    """Compiles many modules with one target and one set of options, which are those of `compile`.

    Its `libraries` are read and parsed once, here. It never changes, so threads may share one.
    """

    def __init__(self, target: str | None = None, **options: Unpack[_Options]) -> None:
        if unknown := options.keys() - _Options.__optional_keys__:
            raise TypeError(f"Compiler() got an unexpected keyword argument {min(unknown)!r}")
        self._libraries = _native.Libraries(_read_all(options.pop("libraries", ()), "library"))
        self._target, self._options = target, options

    def compile(self, ir: Source | Sequence[Source]) -> CodeObject:
        """Gives what the function `compile` does, and raises its errors."""
        output, _ = _run(ir, self._target, "hsaco", False, self._libraries, **self._options)
        return CodeObject(output)

    def compile_all(self, ir: Source | Sequence[Source]) -> Outputs:
        """Gives what the function `compile_all` does, and raises its errors."""
        output, texts = _run(ir, self._target, "hsaco", True, self._libraries, **self._options)
        assert texts
        return Outputs(CodeObject(output), *texts)


def _run(
    ir: Source | Sequence[Source],
    target: str | None,
    emit: str,
    with_texts: bool,
    kept: _native.Libraries | None = None,
    /,
    *,
    libraries: Sequence[Source] = (),
    optimize: bool = False,
    features: str = "",
    contract: bool = False,
    code_object_version: int | None = None,
    preload_kernargs: int | Literal["all"] = 0,
    threads: int = 1,
) -> tuple[bytes, tuple[str, str] | None]:
    choices = {
        "target": target,
        "emit": emit,
        "with_texts": with_texts,
        "optimize": bool(optimize),
        "features": features,
        "contract": bool(contract),
        "code_object_version": code_object_version,
        "preload_kernargs": 2**32 - 1
        if preload_kernargs == "all"
        else in_range("preload_kernargs", preload_kernargs, 0),
        "threads": in_range("threads", threads, 1),
    }
    return _native.compile(_read_all(ir, "input"), _read_all(libraries, "library"), choices, kept)


def targets() -> list[str]:
    """Lists the processors that wavelift compiles for."""
    return _native.targets()


@functools.cache
def cache_key() -> str:
    """Names this build for other programs' caches. The version is not enough, since builds from git share one."""
    digest = hashlib.sha256()
    for path in [Path(_native.__file__), *sorted(Path(__file__).parent.rglob("*.py"))]:
        digest.update(path.read_bytes())
    return f"wavelift_{digest.hexdigest()[:16]}"


def _read_all(sources: Source | Sequence[Source], kind: str) -> list[tuple[str, bytes]]:
    if isinstance(sources, str | bytes | bytearray | memoryview | os.PathLike):
        return [_read(sources, f"<{kind}>")]
    return [_read(source, f"<{kind} {index}>") for index, source in enumerate(sources)]


def _read(source: Source, name: str) -> tuple[str, bytes]:
    if isinstance(source, os.PathLike):
        return os.fsencode(source).decode(errors="replace"), Path(source).read_bytes()
    if not isinstance(source, str):
        return name, memoryview(source).tobytes()
    if "\n" not in source and source.endswith((".ll", ".bc")) and ";" not in source:
        raise OptionsError(f"a str is read as IR; for the file of that name, give pathlib.Path({source!r})")
    return name, source.encode(errors="surrogateescape")
