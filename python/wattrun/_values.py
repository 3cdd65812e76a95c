"""Between the library's trees of values and Python's own types."""

from __future__ import annotations

import ctypes
import enum
import numbers
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from ctypes import c_bool, c_double, c_int64, c_size_t, c_void_p
from typing import Any, Callable

from . import _native
from ._native import quick
from .errors import ArgumentError

NULL, BOOL, INT, FLOAT, STRING, LIST, MAP, BIG_INT = range(8)
_DEEPEST = 128


class Pointer(c_void_p):
    """As a result, ctypes leaves a subclass as it is, so it can be passed straight back."""


for _name in (
    "at",
    "key_at",
    "string",
    "new_null",
    "new_bool",
    "new_int",
    "new_float",
    "new_string",
    "new_list",
    "new_map",
):
    getattr(quick, f"wattrun_value_{_name}").restype = Pointer
quick.wattrun_value_bool.restype = c_bool
quick.wattrun_value_int.restype = c_int64
quick.wattrun_value_number.restype = c_double
quick.wattrun_value_count.restype = quick.wattrun_value_string_length.restype = c_size_t


def keys_of(value: c_void_p) -> list[Any]:
    return [read(quick.wattrun_value_key_at(value, c_size_t(i))) for i in range(quick.wattrun_value_count(value))]


def read(value: c_void_p, from_text: Callable[[str], Any] = str) -> Any:
    kind = quick.wattrun_value_kind(value)
    if kind == STRING:
        text = ctypes.string_at(quick.wattrun_value_string(value, None), quick.wattrun_value_string_length(value))
        return from_text(_native.decode(text))
    if kind in (LIST, MAP):
        count = quick.wattrun_value_count(value)
        items = [read(quick.wattrun_value_at(value, c_size_t(i)), from_text) for i in range(count)]
        return items if kind == LIST else dict(zip(keys_of(value), items))
    if kind == INT:
        return quick.wattrun_value_int(value, c_int64())
    if kind == BIG_INT:
        return int(_native.make_text(quick.wattrun_value_to_json, value, 0))
    if kind == FLOAT:
        return quick.wattrun_value_number(value)
    return quick.wattrun_value_bool(value) if kind == BOOL else None


def take(value: c_void_p, from_text: Callable[[str], Any] = str) -> Any:
    try:
        return read(value, from_text)
    finally:
        quick.wattrun_value_free(value)


def refuse(item: object) -> str:
    raise TypeError(f"a config holds numbers, strings, lists and mappings, not {type(item).__name__}")


def plain(item: Any) -> Any:
    """A config of ours or of OmegaConf's as it was written, with its interpolations. Anything else as it is."""
    omegaconf = sys.modules.get("omegaconf")
    if omegaconf and isinstance(item, omegaconf.Container):
        return omegaconf.OmegaConf.to_container(item, resolve=False)
    return item._unresolved() if hasattr(type(item), "_unresolved") else item


def _new_integer(number: int) -> c_void_p:
    if -(2**63) <= number < 2**63:
        made: c_void_p = quick.wattrun_value_new_int(c_int64(number))
        return made
    digits = str(number).encode()
    return _native.make(quick.wattrun_value_from_yaml, digits, c_size_t(len(digits)))


def _new_container(item: Mapping[Any, Any] | Sequence[Any], to_text: Callable[[object], str], depth: int) -> c_void_p:
    if depth >= _DEEPEST:
        raise ArgumentError(f"a value is nested more than {_DEEPEST} levels deep, or holds itself")
    container: c_void_p = quick.wattrun_value_new_map() if isinstance(item, Mapping) else quick.wattrun_value_new_list()
    try:
        for key, child in item.items() if isinstance(item, Mapping) else ((None, child) for child in item):
            made = new(child, to_text, depth + 1)
            try:
                made_key = new(key, refuse, depth + 1) if isinstance(item, Mapping) else None
            except BaseException:
                quick.wattrun_value_free(made)
                raise
            _native.call(quick.wattrun_value_add, container, made_key, made)
    except BaseException:
        quick.wattrun_value_free(container)
        raise
    return container


def new(item: Any, to_text: Callable[[object], str] = refuse, depth: int = 0) -> c_void_p:
    """A tree for the caller to free. `to_text` stands in for an object that has no form there."""
    item = plain(item)
    made: c_void_p
    if item is None:
        made = quick.wattrun_value_new_null()
    elif isinstance(item, bool):
        made = quick.wattrun_value_new_bool(c_bool(item))
    elif isinstance(item, numbers.Integral):
        made = _new_integer(int(item))
    elif isinstance(item, numbers.Real):
        made = quick.wattrun_value_new_float(c_double(float(item)))
    elif isinstance(item, (Mapping, list, tuple)):
        made = _new_container(item, to_text, depth)
    else:
        if to_text is refuse and isinstance(item, (os.PathLike, enum.Enum)) and not isinstance(item, str):
            item = item.name if isinstance(item, enum.Enum) else os.fsdecode(item)
        text = (item if isinstance(item, str) else to_text(item)).encode("utf-8", "surrogateescape")
        made = quick.wattrun_value_new_string(text, c_size_t(len(text)))
    if not made:
        raise MemoryError
    return made


@contextmanager
def lent(item: Any) -> Iterator[c_void_p]:
    made = new(item)
    try:
        yield made
    finally:
        quick.wattrun_value_free(made)
