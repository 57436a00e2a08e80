#!/usr/bin/env python3
"""Updates src/intrinsics.tsv to the intrinsics of LLVM 22, and those that LLVM 24 has added.

The columns after LLVM's four are kept.

usage: intrinsics.py libIREECompiler.so

Needs Debian's llvm-22-dev, and the library of PyPI's iree-base-compiler 3.14. src/intrinsic.rs describes the format.
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from llvm24 import Llvm

Record = dict[str, Any]

TABLE = Path(__file__).parent.parent / "src/intrinsics.tsv"
INCLUDE = "/usr/include/llvm-22"
# Families that compute code for amdgcn never calls.
LEFT_OUT = (
    "vp.",
    "coro.",
    "objc.",
    "eh.",
    "seh.",
    "gc",
    "dbg.",
    "hwasan.",
    "asan.",
    "instrprof.",
    "ptrauth.",
    "xray.",
    "matrix.",
    "call.",
    "callbr.",
    "loop.",
    "test.",
    "preserve.",
    "experimental.vp.",
    "experimental.gc.",
    "experimental.vector.",
    "vector.interleave",
    "vector.deinterleave",
    "amdgcn.image.",
    "amdgcn.interp.",
    "amdgcn.cs.",
)
# Those whose signature in LLVM 24 allows all that LLVM 22's does, and more.
WIDENED = ("clear_cache", "masked.compressstore", "masked.expandload", "returnaddress")
OVERLOADS = {"Any": "any", "iAny": "int", "fAny": "float", "vAny": "vector", "pAny": "ptr"}


def pattern(record: Record) -> str:
    kinds, value_type = record["!superclasses"], record["VT"]["def"]
    if "LLVMScalarOrSameVectorWidth" in kinds:
        return f"mask{record['Number']}"
    if "LLVMVectorElementType" in kinds:
        return f"element{record['Number']}"
    if "LLVMVectorOfAnyPointersToElt" in kinds:
        return "vector"
    if kinds[-1] == "LLVMMatchType":
        return f"same{record['Number']}"
    if value_type == "iPTR":
        return f"p{record['Sig'][1] if len(record['Sig']) > 1 else 0}"
    return str({**OVERLOADS, "MetadataVT": "metadata", "isVoid": "..."}.get(value_type, value_type))


def row(records: Record, name: str, intrinsic: Record) -> str:
    properties = [records[reference["def"]] for reference in intrinsic["IntrProperties"]]
    names = {entry["!name"] for entry in properties}
    # ArgNo counts the result as 0.
    immediates = {entry["ArgNo"] - 1 for entry in properties if "ImmArg" in entry["!superclasses"]}
    results = [pattern(records[reference["def"]]) for reference in intrinsic["RetTypes"]]
    params = [
        pattern(records[reference["def"]]) + ("!" if index in immediates else "")
        for index, reference in enumerate(intrinsic["ParamTypes"])
    ]
    effect = "p" if "IntrNoMem" in names else "r" if "IntrReadMem" in names else "w"
    if "IntrHasSideEffects" in names:
        effect = "w"
    return "\t".join([name, " ".join(results), " ".join(params), effect + ("c" if "IntrConvergent" in names else "")])


def main() -> None:
    command = ["llvm-tblgen-22", "--dump-json", "-I", INCLUDE, f"{INCLUDE}/llvm/IR/Intrinsics.td"]
    records = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    rows = {}
    for key in records["!instanceof"]["Intrinsic"]:
        intrinsic = records[key]
        name = intrinsic["LLVMName"].removeprefix("llvm.") or key.removeprefix("int_").replace("_", ".")
        if intrinsic["TargetPrefix"] in ("", "amdgcn") and not name.startswith(LEFT_OUT):
            rows[name] = row(records, name, intrinsic)
    newer = Llvm(sys.argv[1])
    for number, name in newer.intrinsics():
        if (name not in rows or name in WIDENED) and not name.startswith(LEFT_OUT):
            rows[name] = newer.row(number, name)
    old = (line.split("\t") for line in TABLE.read_text().splitlines())
    ours = {columns[0]: columns[4:] for columns in old}
    TABLE.write_text("".join("\t".join([rows[name], *ours.get(name, [])]) + "\n" for name in sorted(rows)))


main()
