"""A Triton program as it is written for a GPU. `python -m wavelift.triton --device gfx942 triton_add.py` runs it without."""

import torch
import triton
import triton.language as tl


@triton.jit  # type: ignore[untyped-decorator]
def add(out: tl.tensor, x: tl.tensor, y: tl.tensor, n: tl.int32, BLOCK: tl.constexpr) -> None:
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    total = tl.load(x + i, mask=i < n) + tl.load(y + i, mask=i < n)
    tl.store(out + i, total, mask=i < n)


x, y = torch.rand(2, 1000, device="cuda")
out = torch.empty_like(x)
add[(4,)](out, x, y, 1000, BLOCK=256)
torch.testing.assert_close(out, x + y)
print("the sums agree on", torch.cuda.get_device_name())
