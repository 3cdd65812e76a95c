"""Readings of the whole host. One that the host does not give is NaN. MB means 2**20 bytes."""

from __future__ import annotations

import ctypes
from ctypes import byref, c_double, c_size_t

from . import _native
from ._native import blocking, quick

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._native import StrPath

MB = 2**20
_FIELDS = (
    "monotonic_seconds cpu_count cpu_total_seconds cpu_busy_seconds cpu_stolen_seconds memory_total_bytes "
    "memory_available_bytes disk_read_bytes disk_write_bytes network_sent_bytes network_received_bytes"
)


class Reading(ctypes.Structure):
    _fields_ = (("size", c_size_t), *((name, c_double) for name in _FIELDS.split()))


_system = _native.make(quick.wattrun_system_open)


def read() -> Reading:
    reading = Reading(ctypes.sizeof(Reading))
    _native.call(quick.wattrun_system_read, _system, byref(reading))
    return reading


def cpu_percent(earlier: Reading, later: Reading) -> float:
    """NaN if no clock tick lies between them."""
    total = later.cpu_total_seconds - earlier.cpu_total_seconds
    return float(min(100.0, 100 * (later.cpu_busy_seconds - earlier.cpu_busy_seconds) / total) if total > 0 else "nan")


def memory_percent(reading: Reading) -> float:
    return float(100 * (1 - reading.memory_available_bytes / reading.memory_total_bytes))


# The reading from which each function counts.
_starts = dict.fromkeys(_FIELDS.split(), read())


def _mb_since_reset(field: str) -> float:
    return float(getattr(read(), field) - getattr(_starts[field], field)) / MB


def get_cpu_percent() -> float:
    """The mean over all CPUs since the previous call, or since import. Within one clock tick of that it is 0."""
    earlier, later = _starts["cpu_busy_seconds"], read()
    if later.cpu_total_seconds == earlier.cpu_total_seconds:
        return 0.0
    _starts["cpu_busy_seconds"] = later
    return cpu_percent(earlier, later)


def virtual_memory_used_percent() -> float:
    """The share of memory that is not available to new work."""
    return memory_percent(read())


def get_disk_usage_percent(path: StrPath = "/") -> float:
    """How full the volume that holds `path` is, as ``df`` counts it."""
    used = c_double()
    _native.call(blocking.wattrun_disk_usage, _native.encode_path(path, "path"), byref(used))
    return used.value


def get_io_read_mb() -> float:
    """Read from disks since import, or since `reset_io_read`."""
    return _mb_since_reset("disk_read_bytes")


def get_io_write_mb() -> float:
    """Written to disks since import, or since `reset_io_write`."""
    return _mb_since_reset("disk_write_bytes")


def get_network_sent_mb() -> float:
    """Sent since import, or since `reset_network_sent`. Loopback does not count."""
    return _mb_since_reset("network_sent_bytes")


def get_network_recv_mb() -> float:
    """Received since import, or since `reset_network_recv`."""
    return _mb_since_reset("network_received_bytes")


def reset_io_read() -> None:
    """Makes `get_io_read_mb` count from now."""
    _starts["disk_read_bytes"] = read()


def reset_io_write() -> None:
    """Makes `get_io_write_mb` count from now."""
    _starts["disk_write_bytes"] = read()


def reset_network_sent() -> None:
    """Makes `get_network_sent_mb` count from now."""
    _starts["network_sent_bytes"] = read()


def reset_network_recv() -> None:
    """Makes `get_network_recv_mb` count from now."""
    _starts["network_received_bytes"] = read()
