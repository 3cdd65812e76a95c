"""Present readings of the GPUs that this process may use, numbered from 0. One that a card lacks is NaN."""

from __future__ import annotations

import functools
import math
from typing import Any

from .energy import HostEnergyMonitor
from .sample import EnergySample


@functools.cache
def _monitor() -> HostEnergyMonitor:
    return HostEnergyMonitor(250, vendors=("nvidia", "amd", "apple", "intel", "jetson"))


def gpus_of(sample: EnergySample) -> list[dict[str, Any]]:
    """Its GPUs, with NaN for what is absent."""
    return [
        {field: math.nan if value is None else value for field, value in device.items()}
        for device in sample.devices
        if device["vendor"] != "cpu_rapl"
        and (device["component"] == "gpu" or device["mean_utilization_pct"] is not None)
    ]


def gpu_readings() -> list[dict[str, Any]]:
    return gpus_of(_monitor().snapshot())


def percent(part: float, whole: float) -> float:
    return 100 * part / whole if whole else math.nan


def _gpu(gpu_index: int) -> dict[str, Any]:
    gpus = gpu_readings()
    if not 0 <= gpu_index < len(gpus):
        raise IndexError(f"there is no GPU {gpu_index}: this process may use {len(gpus)}")
    return gpus[gpu_index]


def count_gpus() -> int:
    """How many there are, of any vendor."""
    return len(gpu_readings())


def get_device_usage_percent(gpu_index: int) -> float:
    """The share of time that it was computing."""
    return float(_gpu(gpu_index)["mean_utilization_pct"])


def get_device_memory_usage_percent(gpu_index: int) -> float:
    """The share of time that its memory was being read or written."""
    return float(_gpu(gpu_index)["mean_memory_busy_pct"])


def get_device_memory_allocated_percent(gpu_index: int) -> float:
    """How full its memory is."""
    gpu = _gpu(gpu_index)
    return percent(gpu["mean_memory_used_gb"], gpu["memory_total_gb"])


def get_device_temperature_c(gpu_index: int) -> float:
    """Of its core."""
    return float(_gpu(gpu_index)["mean_temperature_c"])


def get_device_power_usage_w(gpu_index: int) -> float:
    """What it draws."""
    return float(_gpu(gpu_index)["mean_power_watts"])


def get_device_power_usage_percent(gpu_index: int) -> float:
    """What it draws, against its power limit."""
    gpu = _gpu(gpu_index)
    return percent(gpu["mean_power_watts"], gpu["power_limit_watts"])
