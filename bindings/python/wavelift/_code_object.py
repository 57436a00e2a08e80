"""A code object, and what it holds."""

from dataclasses import dataclass
from functools import cached_property

from . import _native


@dataclass(frozen=True, kw_only=True)
class Argument:
    """A kernel argument."""

    name: str | None
    kind: str
    """The metadata's `.value_kind`, such as `global_buffer`, `by_value` or `hidden_block_count_x`."""
    offset: int
    size: int


@dataclass(frozen=True, kw_only=True)
class Kernel:
    """What a kernel uses, counting the functions that it calls."""

    name: str
    wave_size: int
    max_workgroup_size: int
    sgprs: int
    vgprs: int
    """With the AGPRs, where the two share a file."""
    agprs: int
    sgpr_spills: int
    vgpr_spills: int
    lds_bytes: int
    """Static LDS for a workgroup."""
    scratch_bytes: int
    """Static scratch for a work-item."""
    kernarg_bytes: int
    occupancy: int
    """The waves that a SIMD holds at once, for the largest workgroup and no dynamic LDS."""
    has_dynamic_stack: bool
    arguments: tuple[Argument, ...]
    """The explicit ones, then the hidden ones."""


@dataclass(frozen=True, kw_only=True)
class Finding:
    """A rule of `wavelift check` that a code object breaks."""

    code: str
    """The rule, such as `vgpr-overflow`."""
    is_error: bool
    """False for a warning."""
    kernel: str | None
    message: str
    fix: str


class CodeObject(bytes):
    """The bytes of any producer's code object. Reading them raises `InputError` if they are not one."""

    @cached_property
    def _description(self) -> tuple[str, tuple[Kernel, ...]]:
        target, kernels = _native.describe(self)
        for fields in kernels:
            fields["arguments"] = tuple(Argument(**argument) for argument in fields["arguments"])
        return target, tuple(Kernel(**fields) for fields in kernels)

    @property
    def target(self) -> str:
        """The target ID, such as `gfx90a:xnack-`."""
        return self._description[0]

    @property
    def kernels(self) -> dict[str, Kernel]:
        """The kernels by name, in the metadata's order."""
        return {kernel.name: kernel for kernel in self._description[1]}

    def check(self) -> list[Finding]:
        """Finds what would keep it from loading or running."""
        return [Finding(**fields) for fields in _native.check(self)]

    def disassemble(self) -> str:
        """Gives it as assembly in LLVM's syntax."""
        return _native.disassemble(self)

    def __repr__(self) -> str:
        return f"<CodeObject of {len(self)} bytes>"

    __str__ = __repr__
