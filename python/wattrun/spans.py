"""Named stretches of a job, for the wattrun that runs it."""

from __future__ import annotations

import ctypes
import functools
import inspect
import math
from ctypes import c_bool, c_char_p, c_double, c_size_t, c_void_p
from typing import Any, Callable, SupportsFloat, TypeVar, cast

from . import _native
from ._native import quick
from ._sync import waiter
from .errors import ArgumentError

Function = TypeVar("Function", bound=Callable[..., Any])

NAME_BYTES, UNIT_BYTES, MOST_UNITS = 128, 32, 8


class Count(ctypes.Structure):
    _fields_ = (("unit", c_char_p), ("amount", c_double))


@functools.cache
def _marker() -> c_void_p | None:
    """None outside a run."""
    marker = _native.make(quick.wattrun_marker_open)
    quick.wattrun_marker_is_connected.restype = c_bool
    return marker if quick.wattrun_marker_is_connected(marker) else None


def _encode(text: str, what: str, most_bytes: int) -> bytes:
    encoded = _native.encode(text, what)
    if not 0 < len(encoded) <= most_bytes:
        raise ArgumentError(f"{what} must have 1 to {most_bytes} bytes, not {len(encoded)}")
    return encoded


class Span:
    """What `span` gives: a context manager, or a decorator that opens one for each call."""

    __slots__ = ("_counts", "_declared", "_name", "_wait")

    def __init__(self, name: bytes, wait: Callable[[], object] | None, counts: dict[bytes, float]) -> None:
        self._name = name
        self._wait = wait
        self._declared = counts
        self._counts = dict(counts)

    def add(self, **units: SupportsFloat) -> None:
        """Counts more work, as in ``step.add(tokens=n)``."""
        _add_counts(self._counts, units)

    def __enter__(self) -> Span:
        marker = _marker()
        if marker:
            if self._wait:
                self._wait()
            _native.call(quick.wattrun_span_begin, marker, self._name, None, c_size_t())
        return self

    def __exit__(self, *exception: object) -> None:
        marker, counts, self._counts = _marker(), self._counts, dict(self._declared)
        if not marker:
            return
        try:
            if self._wait:
                self._wait()
        finally:
            array = (Count * len(counts))(*(Count(*count) for count in counts.items()))
            _native.call(quick.wattrun_span_end, marker, self._name, array, c_size_t(len(counts)))

    def __call__(self, function: Function) -> Function:
        def fresh() -> Span:
            return Span(self._name, self._wait, self._declared)

        async def awaiting(*arguments: Any, **keywords: Any) -> Any:
            with fresh():
                return await function(*arguments, **keywords)

        def yielding(*arguments: Any, **keywords: Any) -> Any:
            with fresh():
                return (yield from function(*arguments, **keywords))

        def calling(*arguments: Any, **keywords: Any) -> Any:
            with fresh():
                return function(*arguments, **keywords)

        if inspect.isasyncgenfunction(function):
            raise TypeError("a span cannot decorate an async generator: use it as a block inside")
        is_coroutine, is_generator = inspect.iscoroutinefunction(function), inspect.isgeneratorfunction(function)
        return cast(
            Function, functools.wraps(function)(awaiting if is_coroutine else yielding if is_generator else calling)
        )


def _add_counts(counts: dict[bytes, float], units: dict[str, SupportsFloat]) -> None:
    for unit, amount in units.items():
        key = _encode(unit, "a unit's name", UNIT_BYTES)
        if not hasattr(amount, "__float__"):
            raise TypeError(f"the count of {unit} must be a number, not {type(amount).__name__}")
        total = counts.get(key, 0.0) + float(amount)
        if not (float(amount) >= 0 and math.isfinite(total)):
            raise ArgumentError(f"the count of {unit} must be finite and not negative, not {amount}")
        if key not in counts and len(counts) == MOST_UNITS:
            raise ArgumentError(f"a span counts at most {MOST_UNITS} units")
        counts[key] = total


def span(name: str, *, sync: bool | Callable[[], object] = True, **units: SupportsFloat) -> Span:
    """Marks a block or function, with counts of the work done in it: ``with span("step", tokens=512)``.

    The run's summary then gives its time, energy and joules for each unit. `sync` is as for a monitor's `sample`.
    Outside a run nothing is sent and nothing is waited for.
    """
    counts: dict[bytes, float] = {}
    if units:
        _add_counts(counts, units)
    return Span(_encode(name, "a span's name", NAME_BYTES), waiter(sync), counts)
