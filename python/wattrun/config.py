"""Configs: views of a recipe that behave as OmegaConf's do."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Mapping, MutableMapping, MutableSequence, Sequence
from ctypes import c_int64, c_void_p
from typing import Any, TypeVar

from . import _native, _recipe, _values
from ._native import quick
from ._recipe import Recipe
from .errors import ConfigAttributeError, ConfigIndexError, ConfigKeyError, MissingMandatoryValue

Self = TypeVar("Self", bound="_Node")

_LENIENT, _KEEP_BROKEN, _ESCAPED = 1, 2, 4
_ADD = 1


def view(recipe: Recipe, node: c_void_p | None = None) -> Any:
    """A `Config` or `ConfigList` of a node, or a scalar's own value."""
    node = node or quick.wattrun_recipe_root(recipe.handle)
    kind = quick.wattrun_value_kind(node)
    if kind not in (_values.MAP, _values.LIST):
        return _values.read(node, recipe.restore)
    made = object.__new__(Config if kind == _values.MAP else ConfigList)
    vars(made).update(_recipe=recipe, _node=node)
    return made


def _rebuild(tree: dict[Any, Any], now: float, keys: list[Any]) -> Any:
    node = view(_recipe.from_plain(tree, now))
    for key in keys:
        node = node[key]
    return node


class _Node:
    _recipe: Recipe
    _node: c_void_p

    def _item(self, key: Any) -> Any:
        with _values.lent(key) as made, self._recipe.in_use() as handle:
            return view(self._recipe, _native.make(quick.wattrun_recipe_item, handle, self._node, made))

    def _change(self, function: Any, *arguments: object) -> None:
        with self._recipe.in_use(changing=True) as handle:
            _native.call(function, handle, self._node, *arguments)

    def _set(self, key: Any, value: Any) -> None:
        with _values.lent(key) as made_key, _values.lent(value) as made:
            self._change(quick.wattrun_recipe_set_item, made_key, made, _ADD)

    def _remove(self, key: Any) -> None:
        with _values.lent(key) as made:
            self._change(quick.wattrun_recipe_remove_item, made)

    def _unresolved(self) -> Any:
        with self._recipe.in_use():
            return _values.read(self._node, self._recipe.restore)

    def _resolved(self, flags: int = 0, *, as_text: bool = False) -> Any:
        with self._recipe.in_use() as handle:
            made = _native.make(quick.wattrun_recipe_resolve, handle, self._node, None, flags)
            return _values.take(made, self._recipe.spell_out if as_text else self._recipe.restore)

    def __len__(self) -> int:
        return int(quick.wattrun_value_count(self._node))

    def __repr__(self) -> str:
        return repr(self._unresolved())

    def __eq__(self, other: object) -> bool:
        if isinstance(other, _Node):
            other = other._resolved(_LENIENT)
        elif not isinstance(other, (Mapping, Sequence)):
            return NotImplemented
        return bool(self._resolved(_LENIENT) == (list(other) if isinstance(other, tuple) else other))

    def __reduce__(self) -> tuple[Any, ...]:
        """The whole recipe goes along, since interpolations may reach anywhere in it."""
        with self._recipe.in_use() as handle:
            try:
                keys = _values.take(_native.make(quick.wattrun_recipe_keys_to, handle, self._node))
            except ConfigKeyError:  # it was removed, or a resolver made it
                return _rebuild, ({"node": self._resolved(_LENIENT | _ESCAPED)}, self._recipe.now, ["node"])
            tree = _values.read(quick.wattrun_recipe_root(handle))
            tree.setdefault("hydra", _values.read(quick.wattrun_recipe_hydra(handle)) or {})
        return _rebuild, (tree, self._recipe.now, keys)

    def copy(self: Self) -> Self:
        """A copy that shares nothing with this one."""
        rebuild, arguments = self.__reduce__()
        copied: Self = rebuild(*arguments)
        return copied

    def to_yaml(self, *, resolve: bool = False) -> str:
        """YAML that wattrun and OmegaConf read back to the same values and types."""
        with _values.lent(self._resolved(_ESCAPED, as_text=True) if resolve else self._unresolved()) as made:
            return _native.make_text(quick.wattrun_value_to_yaml, made)

    def to_omegaconf(self) -> Any:
        """The same config as OmegaConf's, which must be installed. What can be resolved now is."""
        from omegaconf import OmegaConf

        from .resolvers import share_with_omegaconf

        share_with_omegaconf()
        tree = self._resolved(_LENIENT | _KEEP_BROKEN | _ESCAPED)
        return OmegaConf.create(tree, flags={"allow_objects": True} if self._recipe.objects else None)


class Config(_Node, MutableMapping[Any, Any]):
    """A mapping whose keys are attributes too, and whose interpolations are resolved when they are read.

    Assignment may add keys.
    """

    def __init__(self, content: Mapping[Any, Any] | None = None) -> None:
        recipe = _recipe.from_plain({} if content is None else content)
        vars(self).update(_recipe=recipe, _node=quick.wattrun_recipe_root(recipe.handle))

    def __getitem__(self, key: Any) -> Any:
        return self._item(key)

    def __setitem__(self, key: Any, value: Any) -> None:
        self._set(key, value)

    def __delitem__(self, key: Any) -> None:
        self._remove(key)

    def __getattr__(self, key: str) -> Any:
        if key.startswith("__") or key in ("_recipe", "_node"):
            raise AttributeError(key)
        try:
            return self._item(key)
        except ConfigKeyError as error:
            raise ConfigAttributeError(*error.args) from None

    def __setattr__(self, key: str, value: Any) -> None:
        self._set(key, value)

    def __delattr__(self, key: str) -> None:
        try:
            self._remove(key)
        except ConfigKeyError as error:
            raise ConfigAttributeError(*error.args) from None

    def __iter__(self) -> Iterator[Any]:
        with self._recipe.in_use():
            return iter(_values.keys_of(self._node))

    def __contains__(self, key: object) -> bool:
        """As in OmegaConf, a key whose value is ``???`` is not there yet."""
        try:
            self._item(key)
        except (ConfigKeyError, MissingMandatoryValue):
            return False
        except (TypeError, ValueError):  # a key of no usable type, or one whose interpolation is broken
            return key in list(self)
        return True

    def __dir__(self) -> Iterable[str]:
        return [*(key for key in self if isinstance(key, str)), *(name for name in dir(type(self)) if name[0] != "_")]

    def get(self, key: Any, default: Any = None) -> Any:
        try:
            return self._item(key)
        except (ConfigKeyError, MissingMandatoryValue):
            return default

    def clear(self) -> None:
        for key in self:
            self._remove(key)

    def merge_with(self, *others: Mapping[Any, Any]) -> None:
        """Merges mappings in, deeply. A list replaces a list."""
        for other in others:
            if not isinstance(other, Mapping):
                raise TypeError(f"only a mapping can be merged into a config, not {type(other).__name__}")
            with _values.lent(other) as made:
                self._change(quick.wattrun_recipe_merge, made)

    def merge_with_dotlist(self, assignments: Iterable[str]) -> None:
        """Merges in assignments such as ``a.b=[1, 2]``, whose values are YAML."""
        words = _native.encode_list(assignments, "the assignments")
        self._change(quick.wattrun_recipe_assign, words, c_int64(len(words) - 1))

    def to_dict(self, *, resolve: bool = True) -> dict[Any, Any]:
        """Plain dictionaries and lists. ``???`` stays as it is."""
        tree: dict[Any, Any] = self._resolved() if resolve else self._unresolved()
        return tree


class ConfigList(_Node, MutableSequence[Any]):
    """A list inside a `Config`. A slice of it is a plain list."""

    def __init__(self) -> None:
        raise TypeError("a ConfigList comes from a Config")

    def _index(self, index: Any) -> int:
        if not -len(self) <= operator.index(index) < len(self):
            raise ConfigIndexError(f"a list of {len(self)} has no item {index}")
        return operator.index(index)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self._item(i) for i in range(*index.indices(len(self)))]
        return self._item(self._index(index))

    def __setitem__(self, index: Any, value: Any) -> None:
        if not isinstance(index, slice):
            self._set(self._index(index), value)
            return
        items = self._unresolved()
        items[index] = _values.plain(value)
        _values.take(_values.new(items))  # so that a bad item changes nothing
        del self[:]
        self.extend(items)

    def __delitem__(self, index: Any) -> None:
        indices = range(*index.indices(len(self))) if isinstance(index, slice) else [self._index(index)]
        for i in sorted(indices, reverse=True):
            self._remove(i)

    def insert(self, index: int, value: Any) -> None:
        with _values.lent(value) as made:
            position = max(-len(self), min(operator.index(index), len(self)))
            self._change(quick.wattrun_recipe_insert_item, c_int64(position), made)

    def __add__(self, other: Iterable[Any]) -> list[Any]:
        return [*self, *other]

    def __radd__(self, other: Iterable[Any]) -> list[Any]:
        return [*other, *self]

    def to_list(self, *, resolve: bool = True) -> list[Any]:
        """Plain lists and dictionaries."""
        tree: list[Any] = self._resolved() if resolve else self._unresolved()
        return tree
