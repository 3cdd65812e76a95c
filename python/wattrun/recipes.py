"""Loading Hydra recipes, and the configs that runs saved."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterable, Mapping, MutableMapping
from ctypes import byref, c_void_p
from typing import TYPE_CHECKING, Any

from . import _native, _values
from ._native import quick
from ._recipe import Recipe
from .config import Config, view
from .errors import ArgumentError, NotFoundError, RecipeNotFoundError
from .folders import find_run, get_checkpoints_dir_path, project_root

if TYPE_CHECKING:
    from ._native import StrPath


def _usual_folder(config_name: str) -> str:
    project = project_root()
    places = [os.path.join(project, name) for name in ("recipes", "conf")] if project else []
    folder = os.environ.get("WATTRUN_RECIPES") or next(filter(os.path.isdir, places), None)
    if folder is None:
        raise RecipeNotFoundError(
            f"cannot find the recipe '{config_name}': give recipes_dir_path, set WATTRUN_RECIPES, or keep recipes in a "
            "folder named recipes or conf in the project's root"
        )
    return folder


def _compose(name: str, kind: str | None, folder: StrPath | None, overrides: Iterable[str] | None) -> Config:
    recipe, node = Recipe(), c_void_p()
    encoded = _native.encode(name, "config_name")
    path = _native.encode_path(_usual_folder(name) if folder is None else folder, "recipes_dir_path")
    options = recipe.options(os.path.abspath(path or b"."), encoded, overrides)
    try:
        with recipe.in_use():
            if kind is None:
                _native.call(quick.wattrun_recipe_compose, byref(options), byref(recipe.handle))
            else:
                config_type, handle = _native.encode(kind, "config_type"), byref(recipe.handle)
                _native.call(quick.wattrun_recipe_compose_subconfig, byref(options), config_type, handle, byref(node))
    except NotFoundError as error:
        hint = "" if folder is not None else ". If the recipes are elsewhere, give recipes_dir_path."
        raise RecipeNotFoundError(f"{str(error).rstrip('.') if hint else error}{hint}") from None
    config: Config = view(recipe, node)
    return config


def load_recipe(
    config_name: str, recipes_dir_path: StrPath | None = None, overrides: Iterable[str] | None = None
) -> Config:
    """Composes a recipe as Hydra would, with its overrides, such as ``["model=large", "lr=0.1"]``.

    The folder defaults to WATTRUN_RECIPES, else ``recipes`` or ``conf`` in the project's root.
    """
    return _compose(config_name, None, recipes_dir_path, overrides)


def load_recipe_from_subconfig(
    config_name: str, config_type: str, recipes_dir_path: StrPath | None = None, overrides: Iterable[str] | None = None
) -> Config:
    """Composes ``<config_type>/<config_name>``, and gives what is under the key `config_type`."""
    _native.encode(config_type, "config_type")
    return _compose(config_name, config_type, recipes_dir_path, overrides)


def load_arch_params(
    config_name: str, recipes_dir_path: StrPath | None = None, overrides: Iterable[str] | None = None
) -> Config:
    """The sub-config of type ``arch_params``."""
    return _compose(config_name, "arch_params", recipes_dir_path, overrides)


def load_dataset_params(
    config_name: str, recipes_dir_path: StrPath | None = None, overrides: Iterable[str] | None = None
) -> Config:
    """The sub-config of type ``dataset_params``."""
    return _compose(config_name, "dataset_params", recipes_dir_path, overrides)


def load_training_hyperparams(
    config_name: str, recipes_dir_path: StrPath | None = None, overrides: Iterable[str] | None = None
) -> Config:
    """The sub-config of type ``training_hyperparams``."""
    return _compose(config_name, "training_hyperparams", recipes_dir_path, overrides)


def override_cfg(cfg: MutableMapping[Any, Any], overrides: Mapping[Any, Any]) -> None:
    """Merges `overrides` into `cfg`, deeply, allowing new keys. Either may be ours, OmegaConf's or a dictionary."""
    omegaconf = sys.modules.get("omegaconf")
    if isinstance(cfg, Config):
        cfg.merge_with(overrides)
    elif omegaconf and isinstance(cfg, omegaconf.DictConfig):
        with omegaconf.open_dict(cfg):
            cfg.merge_with(_values.plain(overrides))
    elif isinstance(cfg, MutableMapping):
        merged = Config({"tree": cfg}).tree
        merged.merge_with(overrides)
        cfg.update(merged.to_dict(resolve=False))
    else:
        raise TypeError(f"cfg must be a config or a dictionary, not {type(cfg).__name__}")


def add_params_to_cfg(cfg: MutableMapping[Any, Any], params: Iterable[str]) -> None:
    """Merges in assignments such as ``"a.b=1"``, allowing new keys."""
    if isinstance(cfg, Config):
        cfg.merge_with_dotlist(params)
        return
    additions = Config()
    additions.merge_with_dotlist(params)
    override_cfg(cfg, additions)


def load_experiment_cfg(
    experiment_name: str, ckpt_root_dir: StrPath | None = None, run_id: str | None = None
) -> Config:
    """The config that a run saved, by default the latest. Later edits to its recipe do not alter it.

    Secrets read as ``<masked>``.
    """
    if not experiment_name:
        raise ArgumentError("experiment_name is empty")
    folder = get_checkpoints_dir_path(experiment_name, ckpt_root_dir, run_id)
    if not os.path.isdir(folder):
        raise NotFoundError(f"there is no folder {folder}")
    if not run_id:
        with contextlib.suppress(NotFoundError):
            folder = find_run(folder)
    recipe = Recipe()
    options = recipe.options()
    options.now_unix_seconds = 0
    with recipe.in_use():
        _native.call(quick.wattrun_recipe_of_run, os.fsencode(folder), byref(options), byref(recipe.handle))
    config: Config = view(recipe)
    return config


def current_config() -> Config | None:
    """The config of the run that this process is in, read afresh; None outside a run, or in one with no recipe."""
    path = os.environ.get("WATTRUN_CONFIG")
    if not path:
        return None
    recipe = Recipe()
    with recipe.in_use():
        _native.call(quick.wattrun_recipe_load, os.fsencode(path), byref(recipe.options()), byref(recipe.handle))
    config: Config = view(recipe)
    return config


def export_recipe(config_name: str, save_path: StrPath, config_dir: StrPath | None = None) -> None:
    """Writes a composed recipe as one YAML file, with its interpolations as they were written."""
    text = load_recipe(config_name, config_dir).to_yaml()
    path = os.path.realpath(save_path)
    temporary = f"{path}.{os.getpid()}.tmp"
    try:
        with open(temporary, "w", encoding="utf-8") as file:
            file.write(text)
        os.replace(temporary, path)
    finally:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
