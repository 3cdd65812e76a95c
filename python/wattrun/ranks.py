"""This process's place in a job, whichever launcher started it."""

from __future__ import annotations

import ctypes
import functools
import os
import sys
from ctypes import byref, c_char_p, c_int, c_size_t
from typing import Any, Callable, TypeVar

from . import _native
from ._native import quick
from .environment import whole_number
from .errors import ArgumentError

Result = TypeVar("Result")

_LOCAL_RANK_FLAGS = ("--local_rank", "--local-rank")


class Ranks(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("launcher", c_char_p),
        *(
            (name, c_int)
            for name in ("rank", "world_size", "local_rank", "local_world_size", "node_rank", "node_count")
        ),
    )


def _read_ranks() -> Ranks:
    ranks = Ranks(ctypes.sizeof(Ranks))
    _native.call(quick.wattrun_ranks_read, byref(ranks))
    return ranks


def _split_flag(flags: tuple[str, ...]) -> tuple[str | None, list[str]]:
    """The last value of a flag, and the arguments without it."""
    value, kept = None, sys.argv[:1]
    words = iter(sys.argv[1:])
    for word in words:
        name, equals, attached = word.partition("=")
        if word == "--":
            kept += [word, *words]
        elif name not in flags:
            kept.append(word)
        else:
            value = attached if equals else next(words, "--")
            if not equals and value.startswith("--"):
                raise ArgumentError(f"{name} needs a value")
    return value, kept


def pop_arg(arg_name: str, default_value: Any = None) -> Any:
    """The text given as ``--arg_name VALUE`` or ``--arg_name=VALUE``, which is removed from ``sys.argv``."""
    value, sys.argv[:] = _split_flag(("--" + arg_name,))
    return default_value if value is None else value


def _flagged_rank(text: str | None) -> int:
    try:
        return -1 if text is None else int(text)
    except ValueError:
        raise ArgumentError(f"--local-rank takes a whole number, not {text!r}") from None


def pop_local_rank() -> int:
    """The value of ``--local_rank`` or ``--local-rank``, which is removed from ``sys.argv``; -1 if it is absent."""
    text, kept = _split_flag(_LOCAL_RANK_FLAGS)
    rank, sys.argv[:] = _flagged_rank(text), kept
    if rank >= 0:
        device_config._popped_rank = rank
    return rank


def init_trainer() -> None:
    """Registers the resolvers, with OmegaConf too if it has been imported, and pops the local rank."""
    from .resolvers import share_with_omegaconf

    share_with_omegaconf()
    pop_local_rank()


def find_free_port() -> int:
    """A TCP port that nothing on this host is using at the moment."""
    port = c_int()
    _native.call(quick.wattrun_find_port, byref(port))
    return port.value


def _has_cuda() -> bool:
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    if cuda is not None:
        return bool(cuda.is_available())
    from .gpus import gpu_readings

    return any(gpu["vendor"] in ("nvidia", "amd", "jetson") for gpu in gpu_readings())


class DeviceConfig:
    """The type of `device_config`. `multi_gpu` and `num_gpus` are the caller's to set."""

    def __init__(self) -> None:
        self.multi_gpu: Any = None
        self.num_gpus: int | None = None
        self._device: str | None = None
        self._set_rank: int | None = None
        self._popped_rank = -1

    @property
    def device(self) -> str:
        """``cuda`` if there is a GPU and the run was not given the CPU, else ``cpu``."""
        return self._device or ("cuda" if os.environ.get("WATTRUN_DEVICE") != "cpu" and _has_cuda() else "cpu")

    @device.setter
    def device(self, name: str) -> None:
        if name.startswith("cuda") and not _has_cuda():
            raise ArgumentError(f"the device cannot be {name!r}: no CUDA GPU is visible")
        self._device = name

    @property
    def is_cuda(self) -> bool:
        return self.device.startswith("cuda")

    @property
    def assigned_rank(self) -> int:
        """This process's rank on its host, or -1 in a job with no ranks."""
        if self._set_rank is not None:
            return self._set_rank
        # A framework that starts its own ranks sets this one alone, inside whatever launched it.
        if whole_number("LOCAL_RANK", -1) >= 0:
            return whole_number("LOCAL_RANK", -1)
        ranks = _read_ranks()
        if ranks.launcher and ranks.world_size != 1:
            return int(ranks.local_rank if ranks.local_rank >= 0 else ranks.rank)
        return max(self._popped_rank, _flagged_rank(_split_flag(_LOCAL_RANK_FLAGS)[0]))

    @assigned_rank.setter
    def assigned_rank(self, rank: int) -> None:
        self._set_rank = rank

    @assigned_rank.deleter
    def assigned_rank(self) -> None:
        self._set_rank = None


device_config = DeviceConfig()


def is_distributed() -> bool:
    """Whether a launcher gave this process a rank."""
    return device_config.assigned_rank >= 0


def is_launched_using_sg() -> bool:
    """Whether wattrun, or super-gradients itself, started this rank."""
    return _read_ranks().launcher == b"wattrun" or os.environ.get("TORCHELASTIC_RUN_ID") == "sg_initiated"


def is_main_process() -> bool:
    """True in exactly one process of a job, over all its hosts: global rank 0, or the only process."""
    data = sys.modules.get("torch.utils.data")
    if device_config.assigned_rank > 0 or (data and data.get_worker_info()):
        return False
    ranks = _read_ranks()
    if ranks.launcher:
        return bool(ranks.rank == 0)
    # Lightning's own launcher gives the node, and no global rank.
    return all(whole_number(name, 0) <= 0 for name in ("RANK", "NODE_RANK", "GROUP_RANK"))


def multi_process_safe(func: Callable[..., Result]) -> Callable[..., Result | None]:
    """Makes a function run only on each host's local rank 0, or in a job with no ranks. Elsewhere it gives None."""

    @functools.wraps(func)
    def once_a_host(*arguments: Any, **keywords: Any) -> Result | None:
        return func(*arguments, **keywords) if device_config.assigned_rank <= 0 else None

    return once_a_host
