"""Waiting for work that is queued on a GPU, so that it falls on the right side of an edge."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Callable


def wait_for_cuda() -> None:
    """Does nothing unless PyTorch has already started CUDA, so it never imports or starts anything."""
    cuda = sys.modules.get("torch.cuda") or getattr(sys.modules.get("torch"), "cuda", None)
    if (
        cuda is None
        or not getattr(cuda, "is_initialized", bool)()
        or getattr(cuda, "is_current_stream_capturing", bool)()
    ):
        return
    cuda.synchronize()
    # Waiting on a card that this process has not used would make a context there, and take its memory.
    is_used = getattr(getattr(sys.modules.get("torch"), "_C", None), "_cuda_hasPrimaryContext", None)
    for index in range(cuda.device_count()) if is_used else ():
        if index != cuda.current_device() and is_used and is_used(index):
            cuda.synchronize(index)


def waiter(sync: bool | Callable[[], object]) -> Callable[[], object] | None:
    if sync is True:
        return wait_for_cuda
    if sync is False:
        return None
    if not callable(sync):
        raise TypeError(f"sync must be True, False or a function, not {type(sync).__name__}")
    return sync
