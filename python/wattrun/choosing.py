"""Choosing a device, or any other way to run a job, by trials."""

from __future__ import annotations

import ctypes
import dataclasses
import math
import operator
import os
import sys
from collections.abc import Iterable, Mapping
from ctypes import POINTER, byref, c_bool, c_char_p, c_double, c_int, c_size_t, c_void_p
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from . import _log, _native, _values
from ._native import blocking, encode_list, quick
from ._recipe import Recipe, RecipeOptions
from .errors import ArgumentError

if TYPE_CHECKING:
    from ._native import StrPath

_Words = POINTER(c_char_p)


class ChooseOptions(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        *((name, _Words) for name in ("command", "environment", "candidates")),
        ("recipe", POINTER(RecipeOptions)),
        ("benchmark_overrides", _Words),
        ("nproc", c_int),
        ("objective", c_char_p),
        ("min_gain", c_double),
        ("unit", c_char_p),
        ("allow_estimate", c_bool),
        ("watts_per_cpu", c_double),
        *((name, c_int) for name in ("warmup", "repeats", "max_repeats")),
        *((name, c_double) for name in ("budget_seconds", "timeout_seconds")),
        *((name, c_bool) for name in ("force", "no_cache")),
        ("cache_folder", c_char_p),
        *((name, _Words) for name in ("key_files", "ignore_keys", "keep_keys")),
        ("key", c_void_p),
        ("log", _log.LogFunction),
        ("log_context", c_void_p),
    )


def _given_fields(kind: Any, data: Mapping[str, Any]) -> dict[str, Any]:
    """What is absent or None takes its default, and what is unknown is passed over."""
    return {each.name: data[each.name] for each in dataclasses.fields(kind) if data.get(each.name) is not None}


def _to_dict(instance: Any, always: int) -> dict[str, Any]:
    """The first `always` fields, and those later ones that say something."""
    items = list(dataclasses.asdict(instance).items())
    return dict(items[:always] + [(name, value) for name, value in items[always:] if value])


@dataclass
class DeviceBenchmarkResult:
    """One candidate's trials. Rates come from the median. `joules` is None where nothing was measured."""

    device: str
    times: list[float] = field(default_factory=list)
    median_seconds: float = 0.0
    mean_seconds: float = 0.0
    std_seconds: float = 0.0
    steps_per_second: float = 0.0
    seconds_per_epoch: float = 0.0
    gpu_detected: bool | None = None
    gpu_devices: list[str] | None = None
    joules: float | None = None
    estimated_cpu_energy_joules: float | None = None
    gain: float | None = None
    gain_low: float | None = None
    gain_high: float | None = None
    failure: str | None = None

    def to_dict(self) -> dict[str, Any]:
        return _to_dict(self, always=9)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> DeviceBenchmarkResult:
        return cls(**{**_given_fields(cls, data), "device": data["device"]})


@dataclass
class DeviceChoice:
    """The winner, and why. `environment` and `overrides` are what makes a job that candidate."""

    device: str
    reason: str
    cpu_result: DeviceBenchmarkResult | None = None
    gpu_result: DeviceBenchmarkResult | None = None
    results: list[DeviceBenchmarkResult] = field(default_factory=list)
    cached: bool = False
    estimated: bool = False
    environment: dict[str, str] = field(default_factory=dict)
    overrides: list[str] = field(default_factory=list)
    warnings: list[dict[str, str]] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        data = _to_dict(self, always=4)
        data.update(
            {name: result.to_dict() for name, result in vars(self).items() if name.endswith("_result") and result}
        )
        return {**data, "results": [result.to_dict() for result in self.results]} if self.results else data

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> DeviceChoice:
        fields = {**_given_fields(cls, data), "device": data["device"], "reason": data["reason"]}
        for name in fields.keys() & {"cpu_result", "gpu_result"}:
            fields[name] = DeviceBenchmarkResult.from_dict(fields[name])
        return cls(**{**fields, "results": list(map(DeviceBenchmarkResult.from_dict, fields.get("results", ())))})

    def apply(self) -> None:
        """Sets this process's environment: ``cpu`` hides the GPUs. Call it before the framework starts CUDA."""
        cuda = sys.modules.get("torch.cuda")
        if cuda and cuda.is_initialized():
            _log.warn("CUDA has already started, so this process will not see a change in its visible GPUs")
        os.environ.update(self.environment or _describe(self.device)["environment"])


def _describe(candidate: str) -> dict[str, Any]:
    made = _native.make(quick.wattrun_candidate_describe, _native.encode(candidate, "a candidate"))
    description: dict[str, Any] = _values.take(made)
    return description


def _count(number: int, name: str, least: int) -> int:
    if not least <= operator.index(number) < 2**31:
        raise ArgumentError(f"{name} must be at least {least}, not {number}")
    return number


def _positive(number: float | None, name: str) -> float:
    if number is not None and not 0 < number < math.inf:
        raise ArgumentError(f"{name} must be positive, not {number}")
    return number or 0


def choose_device(
    command: Iterable[StrPath],
    *,
    candidates: Iterable[str] | None = None,
    objective: str = "time",
    min_gain: float = 1.2,
    repeats: int = 3,
    warmup: int = 1,
    max_repeats: int | None = None,
    timeout: float | None = None,
    budget: float | None = None,
    unit: str | None = None,
    allow_estimate: bool = False,
    watts_per_cpu: float | None = None,
    nproc: int | None = None,
    config_dir: StrPath | None = None,
    config_name: str | None = None,
    overrides: Iterable[str] | None = None,
    benchmark_overrides: Iterable[str] | None = None,
    force: bool = False,
    no_cache: bool = False,
    cache_dir: StrPath | None = None,
    key_files: Iterable[StrPath] | None = None,
    ignore_keys: Iterable[str] | None = None,
    keep_keys: Iterable[str] | None = None,
    key: Mapping[str, Any] | None = None,
    environment: Mapping[str, str] | None = None,
) -> DeviceChoice:
    """Runs ``wattrun choose`` on a command, given as a list of words. The options are that command's.

    Beyond those, `cache_dir` moves the cache, `environment` is set for every trial and is no part of the cache's key,
    and `key` stands in that key for the command and the working folder.

    Raises:
        JobError: The incumbent failed.
        UnsupportedError: The objective needs energy that this machine does not measure.
    """
    words = encode_list(candidates, "candidates")
    recipe = Recipe()
    name = None if config_name is None else _native.encode(config_name, "config_name")
    recipe_options = recipe.options(_native.encode_path(config_dir, "config_dir"), name, overrides)
    options = ChooseOptions(
        size=ctypes.sizeof(ChooseOptions),
        command=encode_list(command, "command"),
        environment=encode_list([f"{name}={value}" for name, value in (environment or {}).items()], "environment"),
        candidates=words,
        benchmark_overrides=encode_list(benchmark_overrides, "benchmark_overrides"),
        nproc=0 if nproc is None else _count(nproc, "nproc", 1),
        objective=_native.encode(objective, "objective"),
        min_gain=_positive(min_gain, "min_gain"),
        unit=None if unit is None else _native.encode(unit, "unit"),
        allow_estimate=allow_estimate,
        watts_per_cpu=_positive(watts_per_cpu, "watts_per_cpu"),
        warmup=_count(warmup, "warmup", 0) or -1,
        repeats=_count(repeats, "repeats", 1),
        max_repeats=0 if max_repeats is None else _count(max_repeats, "max_repeats", 1),
        budget_seconds=sys.float_info.epsilon if budget == 0 else _positive(budget, "budget"),
        timeout_seconds=_positive(timeout, "timeout"),
        force=force,
        no_cache=no_cache,
        cache_folder=_native.encode_path(cache_dir, "cache_dir"),
        key_files=encode_list(key_files, "key_files"),
        ignore_keys=encode_list(ignore_keys, "ignore_keys"),
        keep_keys=encode_list(keep_keys, "keep_keys"),
        log=_log.from_library,
    )
    if config_dir is not None or name or recipe_options.overrides[0] is not None:
        options.recipe = ctypes.pointer(recipe_options)
    with _values.lent(key) as made, recipe.in_use():
        options.key = None if key is None else made.value
        answer = _values.take(_native.make(blocking.wattrun_choose, byref(options)))
    for warning in answer["warnings"]:
        _log.warn(warning["message"])
    described = [_describe(_native.decode(word)) for word in words[:-1]] or [_describe(answer["device"])]
    return DeviceChoice.from_dict({**answer, **next(each for each in described if each["name"] == answer["device"])})
