"""CPU or GPU for a dense network on given data. This process loads no framework."""

from __future__ import annotations

import dataclasses
import importlib.metadata
import importlib.util
import inspect
import json
import math
import operator
import os
import pickle
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Callable

from .choosing import DeviceChoice, choose_device
from .errors import ArgumentError, ConfigKeyError, NotFoundError, UnsupportedError

JOB_VARIABLE = "WATTRUN_WORKER_JOB"

# What changes the time that an epoch takes.
_KEYS_THAT_MATTER = {
    "model": ("num_layers", "num_neurons", "num_outputs", "activation", "use_normalisation"),
    "training": ("batch_size", "shuffle"),
    "compile": ("loss", "optimiser", "metrics", "steps_per_execution", "jit_compile"),
}


def _plain(config: Any) -> Any:
    """Dictionaries and lists, from a mapping, a config object or a dataclass."""
    if hasattr(type(config), "to_dict"):
        config = config.to_dict()
    elif dataclasses.is_dataclass(config):
        config = vars(config)
    if isinstance(config, Mapping):
        return {key: _plain(value) for key, value in config.items()}
    if isinstance(config, os.PathLike):
        return os.fspath(config)
    is_list = hasattr(config, "__iter__") and not isinstance(config, (str, bytes))
    return [_plain(item) for item in config] if is_list else config


def _tables(config: Any) -> dict[str, Any]:
    tables = _plain(config)
    if not isinstance(tables, dict):
        raise TypeError(f"config must be a mapping of tables, not {type(config).__name__}")
    return tables


@dataclass
class BenchmarkWorkerConfig:
    """What a worker is given. `data_path` is an ``.npz`` file of ``input_features``, ``input_labels``,
    ``test_features`` and ``test_labels``."""

    data_path: str
    seawrd_config: dict[str, Any]
    benchmark_epochs: int
    benchmark_repeats: int
    warmup_epochs: int

    def to_dict(self) -> dict[str, Any]:
        return {**dataclasses.asdict(self), "data_path": os.fspath(self.data_path)}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> BenchmarkWorkerConfig:
        return cls(**{each.name: data[each.name] for each in dataclasses.fields(cls)})

    @classmethod
    def from_config(
        cls,
        config: Any,
        data_path: str | os.PathLike[str],
        benchmark_epochs: int,
        benchmark_repeats: int,
        warmup_epochs: int,
    ) -> BenchmarkWorkerConfig:
        """`config` is a mapping, a dataclass, or an object with ``to_dict()``."""
        return cls(os.fspath(data_path), _tables(config), benchmark_epochs, benchmark_repeats, warmup_epochs)


@dataclass
class BenchmarkCache:
    """A choice, with the circumstances in which it holds."""

    seawrd_config: dict[str, Any]
    num_inputs: int
    tensorflow_version: str | None
    keras_version: str | None
    gpu_names: list[str]
    cpu_name: str
    device_choice: DeviceChoice | None

    def to_overhead(self) -> dict[str, Any]:
        """All but the choice. It goes into the cache's key."""
        return {name: value for name, value in vars(self).items() if name != "device_choice"}


def _version(package: str) -> str | None:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None


def _arrays(x_train: Any, y_train: Any, x_val: Any, y_val: Any) -> dict[str, Any]:
    import numpy

    arrays = {}
    for prefix, name, features, labels in (("input", "train", x_train, y_train), ("test", "val", x_val, y_val)):
        features, labels = numpy.asarray(features, "float32"), numpy.asarray(labels, "float32")
        if features.ndim != 2 or not features.size:
            raise ArgumentError(f"x_{name} must be rows of features, but its shape is {features.shape}")
        if labels.shape[:1] != features.shape[:1]:
            raise ArgumentError(f"x_{name} has {len(features)} rows, but y_{name} has the shape {labels.shape}")
        arrays[f"{prefix}_features"] = features
        arrays[f"{prefix}_labels"] = labels.ravel() if labels.size == len(labels) else labels
    if arrays["input_features"].shape[1] != arrays["test_features"].shape[1]:
        raise ArgumentError("x_train and x_val have different numbers of columns")
    return arrays


def _describe_worker(worker: Callable[..., Any]) -> dict[str, Any]:
    """How another process can find it."""
    if not callable(worker):
        raise TypeError(f"worker must be a function, not {type(worker).__name__}")
    module = inspect.getmodule(getattr(worker, "func", worker))
    try:
        pickled = pickle.dumps(worker)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise ArgumentError(f"a worker runs in another process, so define it at the top of a module: {error}") from None
    file = getattr(module, "__file__", None)
    if not module or not file:
        raise ArgumentError("a worker runs in another process, so it must be defined in a file")
    return {"module": module.__name__, "file": os.path.abspath(file), "pickled": pickled.hex()}


def _without_benchmark(settings: Mapping[str, Any], is_forced: bool) -> DeviceChoice | None:
    mode = settings.get("mode", "auto")
    if mode not in ("auto", "cpu", "gpu"):
        raise ArgumentError(f"device.mode is auto, cpu or gpu, not {mode!r}")
    if mode == "gpu":
        from .gpus import count_gpus

        if not count_gpus():
            raise NotFoundError("device.mode is gpu, but no GPU is visible")
    if mode != "auto":
        return DeviceChoice(mode, f"device.mode is {mode}")
    if settings.get("benchmark_device", True):
        return None
    if is_forced:
        raise ArgumentError("force_benchmark needs device.benchmark_device, which is false")
    return DeviceChoice("cpu", "device.benchmark_device is false")


def _min_gain(settings: Mapping[str, Any]) -> float:
    if "min_gpu_speedup" not in settings:
        raise ConfigKeyError("the config needs device.min_gpu_speedup, such as 1.2")
    if not 1 < float(settings["min_gpu_speedup"]) < math.inf:
        raise ArgumentError(f"device.min_gpu_speedup must exceed 1, not {settings['min_gpu_speedup']}")
    return float(settings["min_gpu_speedup"])


def _cache_key(job: BenchmarkWorkerConfig, arrays: dict[str, Any], worker: dict[str, Any]) -> dict[str, Any]:
    tables = {
        table: {key: job.seawrd_config[table][key] for key in keys if key in job.seawrd_config.get(table, {})}
        for table, keys in _KEYS_THAT_MATTER.items()
    }
    if "pickled" in worker:  # it may read any key of the model
        tables["model"] = {key: value for key, value in job.seawrd_config.get("model", {}).items() if "name" not in key}
    # The library puts the CPU and the GPUs into every key itself.
    overhead = BenchmarkCache(
        tables, arrays["input_features"].shape[1], _version("tensorflow"), _version("keras"), [], "", None
    )
    return {
        **overhead.to_overhead(),
        "shapes": [array.shape for array in arrays.values()],
        "epochs": [job.warmup_epochs, job.benchmark_epochs],
        "worker": worker,
    }


def _built_in_worker(framework: str | None) -> dict[str, Any]:
    if framework not in (None, "keras", "torch"):
        raise ArgumentError(f"framework is keras or torch, not {framework!r}")
    backends = [name for name in ("tensorflow", "torch", "jax") if importlib.util.find_spec(name)]
    has_keras = bool(backends and importlib.util.find_spec("keras"))
    framework = framework or ("keras" if has_keras else "torch")
    backend = os.environ.get("KERAS_BACKEND") or next(iter(backends), "")
    file = os.path.join(os.path.dirname(__file__), "workers", f"{framework}_worker.py")
    return {"framework": framework, "backend": backend, "file": file}


def choose_training_device(
    config: Any,
    x_train: Any,
    y_train: Any,
    x_val: Any,
    y_val: Any,
    benchmark_epochs: int = 10,
    benchmark_repeats: int = 3,
    warmup_epochs: int = 10,
    force_benchmark: bool = False,
    *,
    worker: Callable[[BenchmarkWorkerConfig], Any] | None = None,
    objective: str = "time",
    allow_estimate: bool = False,
    framework: str | None = None,
) -> DeviceChoice:
    """Trains the network that `config` describes on the CPU and on the GPU, in fresh processes, and picks one.

    Each trial trains for `warmup_epochs`, then times `benchmark_epochs`. There are at least `benchmark_repeats` trials
    of each device, and more while the answer is inside the noise. The GPU wins if its gain reaches
    ``device.min_gpu_speedup``.

    Args:
        config: Tables named ``model``, ``training``, ``compile``, ``device`` and, for the cache, ``output``.
        worker: Runs a trial in place of the built-in one, on the device that WATTRUN_DEVICE names. It returns its
            seconds, a list of them, or a result with ``times``; or None, to have the whole call timed.
        objective: ``time``, ``energy`` or ``edp``.
        framework: ``keras`` or ``torch``. By default Keras if it is installed.
    """
    if JOB_VARIABLE in os.environ:
        raise UnsupportedError('a trial reached choose_training_device: call it under if __name__ == "__main__"')
    tables = _tables(config)
    for name, count, least in (
        ("benchmark_epochs", benchmark_epochs, 1),
        ("benchmark_repeats", benchmark_repeats, 1),
        ("warmup_epochs", warmup_epochs, 0),
    ):
        if operator.index(count) < least:
            raise ArgumentError(f"{name} must be at least {least}, not {count}")
    settled = _without_benchmark(tables.get("device", {}), force_benchmark)
    if settled:
        return settled
    min_gain, output = _min_gain(tables.get("device", {})), tables.get("output", {})
    arrays = _arrays(x_train, y_train, x_val, y_val)
    described = _built_in_worker(framework) if worker is None else _describe_worker(worker)

    import numpy

    with tempfile.TemporaryDirectory(prefix="wattrun-") as folder:
        data_path, job_path = os.path.join(folder, "benchmark_data.npz"), os.path.join(folder, "worker_config.json")
        counts = int(benchmark_epochs), int(benchmark_repeats), int(warmup_epochs)
        job = BenchmarkWorkerConfig(data_path, tables, *counts)
        numpy.savez(data_path, **arrays)
        with open(job_path, "w", encoding="utf-8") as file:
            json.dump({**job.to_dict(), "worker": described}, file, default=lambda item: item.item())
        return choose_device(
            [sys.executable, "-m", "wattrun.workers"],
            environment={JOB_VARIABLE: job_path, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            key=_cache_key(job, arrays, described),
            key_files=[described["file"]],
            objective=objective,
            allow_estimate=allow_estimate,
            min_gain=min_gain,
            warmup=0,
            repeats=benchmark_repeats,
            force=force_benchmark,
            no_cache=not output.get("use_cache", True),
            cache_dir=output.get("cache_dir"),
        )
