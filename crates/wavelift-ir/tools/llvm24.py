"""The intrinsics of the LLVM 24 in PyPI's iree-base-compiler, which ships no TableGen files.

They are read from its library, in which LLVM's functions are local symbols. Needs `nm`, on x86-64 Linux.
"""

import ctypes
import itertools
import re
import struct
import subprocess
from collections import deque
from collections.abc import Iterator
from ctypes import c_bool, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any

EXPORTED = "ireeCompilerGetAPIVersion"
IS_TARGET_INTRINSIC = "_ZN4llvm9Intrinsic17isTargetIntrinsicEj"
TABLE_ENTRIES = "_ZN4llvm9Intrinsic28getIntrinsicInfoTableEntriesEjRNS_15SmallVectorImplINS0_13IITDescriptorEEE"
# The kinds of `Intrinsic::IITDescriptor`.
PLAIN = {0: "", 1: "...", 3: "token", 4: "metadata", 5: "f16", 6: "bf16", 7: "f32", 8: "f64"}
INTEGER, VECTOR, POINTER, STRUCT, OVERLOADED, SAME, SAME_WIDTH, ELEMENT = 10, 11, 12, 13, 19, 20, 24, 25
# The value of an overload holds its number, then four bits for its elements and four that are 1 for a vector.
OVERLOADS = ["any", "int", "float", "ptr"]
FUNCTION = -1

Descriptor = tuple[int, int]


def take_type(descriptors: deque[Descriptor]) -> list[str]:
    """The pattern of the next type. A struct gives one for each field."""
    kind, value = descriptors.popleft()
    if kind in PLAIN:
        return PLAIN[kind].split()
    if kind == STRUCT:
        return [pattern for _ in range(value) for pattern in take_type(descriptors)]
    if kind == VECTOR:
        return [f"v{value}{take_type(descriptors)[0]}"]
    if kind == SAME_WIDTH and take_type(descriptors) == ["i1"]:
        return [f"mask{value & 255}"]
    if kind == OVERLOADED:
        return ["vector" if value >> 12 & 15 == 1 else OVERLOADS[value >> 8 & 15]]
    if kind in (SAME, ELEMENT):
        return [f"{'same' if kind == SAME else 'element'}{value & 255}"]
    if kind in (INTEGER, POINTER):
        return [f"{'i' if kind == INTEGER else 'p'}{value}"]
    raise ValueError(f"the table has no notation for a type of kind {kind}")


class Llvm:
    def __init__(self, library: str) -> None:
        listing = subprocess.run(["nm", "--defined-only", library], check=True, capture_output=True, text=True).stdout
        self.offsets = {name: int(at, 16) for at, name in re.findall(r"^(\w+) [tT] (\w+)$", listing, re.MULTILINE)}
        known = ctypes.cast(getattr(ctypes.CDLL(library), EXPORTED), c_void_p).value or 0
        self.base = known - self.offsets[EXPORTED]
        self.context = self.handle("LLVMContextCreate")
        self.module = self.handle("LLVMModuleCreateWithNameInContext", b"", self.context)

    def call(self, name: str, result: Any, *arguments: Any) -> Any:
        return ctypes.cast(self.base + self.offsets[name], ctypes.CFUNCTYPE(result))(*arguments)

    def handle(self, name: str, *arguments: Any) -> c_void_p:
        return c_void_p(self.call(name, c_void_p, *arguments))

    def intrinsics(self) -> Iterator[tuple[int, str]]:
        """The numbers and names of the generic intrinsics and of those of amdgcn. Targets are in alphabetical order."""
        for number in itertools.count(1):
            name = self.call("LLVMIntrinsicGetName", c_char_p, number, ctypes.byref(c_size_t())).decode()
            if name.startswith("llvm.arm."):
                return
            if name.startswith("llvm.amdgcn.") or not self.call(IS_TARGET_INTRINSIC, c_bool, number):
                yield number, name.removeprefix("llvm.")

    def descriptors(self, number: int) -> deque[Descriptor]:
        capacity, size = 256, 12
        storage = ctypes.create_string_buffer(capacity * size)
        small_vector = ctypes.create_string_buffer(struct.pack("QII", ctypes.addressof(storage), 0, capacity))
        self.call(TABLE_ENTRIES, None, ctypes.create_string_buffer(64), number, small_vector)
        count = struct.unpack_from("QII", small_vector.raw)[1]
        return deque(struct.unpack_from("II", storage.raw, index * size) for index in range(count))

    def sample_type(self, overload: int) -> c_void_p:
        makers = {"float": "LLVMFloatTypeInContext", "ptr": "LLVMPointerTypeInContext"}
        element = self.handle(makers.get(OVERLOADS[overload >> 8 & 15], "LLVMInt32TypeInContext"), self.context, 0)
        return self.handle("LLVMVectorType", element, 4) if overload >> 12 & 15 == 1 else element

    def attribute(self, function: c_void_p, position: int, word: bytes) -> int | None:
        kind = self.call("LLVMGetEnumAttributeKindForName", c_uint, word, c_size_t(len(word)))
        found = self.handle("LLVMGetEnumAttributeAtIndex", function, c_int(position), kind)
        return int(self.call("LLVMGetEnumAttributeValue", c_uint64, found)) if found else None

    def row(self, number: int, name: str) -> str:
        descriptors = self.descriptors(number)
        # Only a declaration with fitting types gets its attributes.
        samples = [self.sample_type(value) for kind, value in descriptors if kind == OVERLOADED]
        types = (c_void_p * len(samples))(*samples)
        function = self.handle("LLVMGetIntrinsicDeclaration", self.module, number, types, c_size_t(len(samples)))
        results, params = take_type(descriptors), []
        while descriptors:
            params += take_type(descriptors)
        for index in range(len(params)):
            params[index] += "" if self.attribute(function, index + 1, b"immarg") is None else "!"
        # Each kind of memory has a bit for reading, and the next one for writing.
        memory = self.attribute(function, FUNCTION, b"memory")
        effect = "w" if memory is None or memory & 0xAAAA else "r" if memory else "p"
        convergence = "" if self.attribute(function, FUNCTION, b"convergent") is None else "c"
        return "\t".join([name, " ".join(results), " ".join(params), effect + convergence])
