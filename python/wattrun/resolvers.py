"""The caller's own resolvers, and sharing all of ours with OmegaConf."""

from __future__ import annotations

import functools
import operator
import sys
from typing import Any, Callable

from . import _recipe
from .folders import get_checkpoints_dir_path

# The library has its own of these. OmegaConf needs Python's.
_FOR_OMEGACONF: dict[str, Any] = {
    "add": lambda *terms: sum(terms),
    "mul": lambda *factors: functools.reduce(operator.mul, factors),
    "div": lambda dividend, divisor: dividend / divisor,
    "cond": lambda flag, then, otherwise: then if flag else otherwise,
    "getitem": lambda container, key: container[key],
    "first": lambda items: items[0],
    "last": lambda items: items[-1],
    "len": lambda items: len(items),
    "hydra_output_dir": lambda root, name: get_checkpoints_dir_path(name, root),
}


def register_resolver(name: str, function: Callable[..., Any]) -> None:
    """Makes ``${name:a,b}`` call ``function(a, b)``, in configs that are already loaded too.

    The arguments come resolved, and the result may be any object. It replaces a resolver of the same name.
    """
    _recipe.register(name, function)


def share_with_omegaconf() -> None:
    """Does nothing unless OmegaConf has been imported, and leaves the resolvers that it has."""
    omegaconf = sys.modules.get("omegaconf")
    for name, function in {**_FOR_OMEGACONF, **_recipe.resolvers}.items() if omegaconf else ():
        if omegaconf and not omegaconf.OmegaConf.has_resolver(name):
            omegaconf.OmegaConf.register_new_resolver(name, function)
