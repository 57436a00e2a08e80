"""The options that `python -m wavelift.triton`, `python -m wavelift.tinygrad` and the pytest plugin share."""

import argparse
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

if TYPE_CHECKING:
    from ._profiling import Profiled

Library: TypeAlias = Literal["triton", "tinygrad"]

_LEVELS = {"allow": "ignore", "warn": "warn of", "deny": "stop at"}


def autotune(text: str) -> str | int:
    return text if text in ("first", "all") else int(text)


def declare(add: Callable[..., object], prefix: str, library: Library) -> None:
    """`add` is argparse's `add_argument`, or pytest's `addoption`."""

    def flag(name: str, help: str, **details: object) -> None:
        add(f"--{prefix}{name}", dest=f"wavelift_{name.replace('-', '_')}", help=help, **details)

    flag("device", "run kernels on this emulated GPU, such as gfx942", metavar="ID")
    if library == "triton":
        flag("no-cuda", 'leave PyTorch without a "cuda" device', action="store_true")
        flag(
            "autotune",
            "take the first config that fits (the default), the first from index N on, or the best of all",
            metavar="first|N|all",
            type=autotune,
            default="first",
        )
    flag("strict", "make every warning of the emulator a fault", action="store_true")
    flag("races", "also look for races in global memory", action="store_true")
    for level, meaning in _LEVELS.items():
        flag(level, f"{meaning} what this check finds", metavar="CHECK", action="append", default=[])
    flag("json", "append a line of JSON to this file for each warning and fault", metavar="FILE")
    flag("profile", "at the end, print where each kernel's modelled cycles go, by source line", action="store_true")
    flag("profile-instructions", "the same for every instruction", action="store_true")
    flag(
        "profile-json",
        "at the end, append a line of JSON to this file for each kernel's profile",
        metavar="FILE",
        type=os.path.abspath,
    )
    flag("threads", "how many threads run a kernel (default: one for each core)", metavar="N", type=int)
    flag("instruction-limit", "the most that a workgroup may execute (default: 500 million)", metavar="N", type=int)


def options(flags: argparse.Namespace, library: Library) -> dict[str, Any]:
    """The arguments of the library's `emulate`."""
    own = {"cuda": not flags.wavelift_no_cuda, "autotune": flags.wavelift_autotune} if library == "triton" else {}
    return own | {
        "device": flags.wavelift_device,
        "strict": flags.wavelift_strict,
        "find_races": flags.wavelift_races,
        "checks": {check: level for level in _LEVELS for check in getattr(flags, f"wavelift_{level}")},
        "json": flags.wavelift_json,
        "profile": bool(flags.wavelift_profile or flags.wavelift_profile_instructions or flags.wavelift_profile_json),
        "threads": flags.wavelift_threads,
        "instruction_limit": flags.wavelift_instruction_limit,
    }


def report_profiles(flags: argparse.Namespace, emulation: "Profiled") -> str:
    """Writes the JSON that the flags ask for, and gives the text."""
    profiles = emulation.take_profiles()
    if flags.wavelift_profile_json:
        # One write, so that the lines of several processes do not mix.
        with open(flags.wavelift_profile_json, "ab", buffering=0) as file:
            file.write("".join(profile.json for profile in profiles).encode())
    if flags.wavelift_profile_instructions:
        return "\n".join(profile.listing for profile in profiles)
    return "\n".join(profile.text for profile in profiles) if flags.wavelift_profile else ""
