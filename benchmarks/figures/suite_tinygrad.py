"""tinygrad's suite: its kernels for the layers of common models. `suite_tinygrad.py TARGET FOLDER` stores it."""

import subprocess
import sys
from pathlib import Path
from typing import Any

from tinygrad.codegen import do_to_program
from tinygrad.dtype import dtypes
from tinygrad.helpers import Target
from tinygrad.renderer.llvmir import AMDLLVMRenderer
from tinygrad.tensor import Tensor
from tinygrad.uop import Ops

import cases


def results() -> dict[str, Any]:
    """The tensor that each layer gives."""
    empty = Tensor.empty
    queries, keys, values = (empty(1, 2, 32, 32) for _ in "qkv")
    images, filters = empty(2, 4, 12, 12), empty(8, 4, 3, 3)
    return {
        "matmul": empty(64, 96) @ empty(96, 64),
        "matmul-half": empty(64, 64, dtype=dtypes.half) @ empty(64, 64, dtype=dtypes.half),
        "matvec": empty(1, 256) @ empty(256, 128),
        "convolution": images.conv2d(filters, padding=1).relu().max_pool2d(),
        "convolution-gradient": images.conv2d(filters).square().sum().gradient(filters)[0],
        "attention": queries.scaled_dot_product_attention(keys, values, is_causal=True),
        "layer-norm": empty(32, 128).layernorm() * empty(128) + empty(128),
        "log-softmax": empty(16, 100).log_softmax(),
        "gelu": empty(4096).gelu(),
        "sine": empty(1024).sin(),
        "running-sum": empty(8, 64).cumsum(1),
        "argmax": empty(16, 200).argmax(1),
        "embedding": empty(50, 32)[empty(24, dtype=dtypes.int32)],
        "resize": empty(1, 3, 10, 10).interpolate((24, 24)),
    }


def kernels() -> dict[str, Any]:
    """The syntax tree of each kernel."""
    found: dict[str, Any] = {}
    for name, result in results().items():
        trees = [call.src[0] for call in result.schedule_linear().src if call.src[0].op is Ops.SINK]
        found |= {f"{name}-{index}": tree for index, tree in enumerate(trees)}
    return found


def renderer(target: str) -> Any:
    """One that compiles with LLVM."""
    return AMDLLVMRenderer(Target("AMD", "LLVM", target))


def store(target: str, folder: Path) -> None:
    data, with_llvm = cases.Data(), renderer(target)

    def contents(dtype: Any, shape: tuple[int, ...]) -> cases.Array:
        """Positive numbers, since a kernel may take the root or logarithm of what the one before it wrote."""
        if dtypes.is_float(dtype):
            return data.positive(*shape, dtype=dtype.fmt)
        return data.integers(50, *shape, dtype=dtype.fmt)

    for name, tree in kernels().items():
        program = do_to_program(tree, with_llvm)
        buffers = [contents(dtype, shape) for _, _, dtype, shape in program.to_elf().signature]
        groups, workgroup = program.arg.launch_dims({})
        cases.store(folder / name, program.arg.function_name, groups, workgroup, buffers)
        (folder / name / cases.RAW_IR).write_text(program.src[2].arg)
        # The verifier refuses the address space of the allocas, which the optimizer removes.
        optimize = ["opt-22", "-O2", "-S", "-disable-verify", "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={target}"]
        subprocess.run([*optimize, cases.RAW_IR, "-o", cases.IR], cwd=folder / name, check=True)


if __name__ == "__main__":
    store(sys.argv[1], Path(sys.argv[2]))
