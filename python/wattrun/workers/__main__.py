"""Runs the worker that the job's file names, and prints its result as the last line."""

from __future__ import annotations

import importlib
import importlib.util
import json
import numbers
import os
import pickle
import sys
import time
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from ..training_device import JOB_VARIABLE, BenchmarkWorkerConfig


def _load_from_file(name: str, file: str) -> None:
    """A script gets another name, so that it does not take itself for the main program."""
    spec = importlib.util.spec_from_file_location("__worker_main__" if name == "__main__" else name, file)
    if not spec or not spec.loader:
        raise ImportError(f"cannot load the worker from {file}")
    sys.modules[name] = sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)


def _find(worker: dict[str, Any]) -> Any:
    if "framework" in worker:
        if not worker["backend"]:
            sys.exit("neither Keras nor PyTorch is installed: install one, or give choose_training_device a worker")
        os.environ["KERAS_BACKEND"] = worker["backend"]
        return importlib.import_module(f"{__package__}.{worker['framework']}_worker").run
    name = worker["module"]
    try:
        is_importable = name != "__main__" and importlib.util.find_spec(name)
    except ImportError:
        is_importable = False
    if not is_importable:
        _load_from_file(name, worker["file"])
        # pickle imports the top package, which a test runner may have made up.
        sys.modules.setdefault(name.partition(".")[0], ModuleType(name))
    return pickle.loads(bytes.fromhex(worker["pickled"]))


def _report(result: Any, seconds: float, epochs: int) -> dict[str, Any]:
    if hasattr(result, "to_dict"):
        result = result.to_dict()
    if not isinstance(result, Mapping):
        result = {"times": [seconds] if result is None else [result] if isinstance(result, numbers.Real) else result}
    report = {"epochs": epochs, **result}
    if not len(report.get("times", ())) and report.get("median_seconds"):
        report["times"] = [report["median_seconds"]]
    return {"times": [], **report}


def main() -> None:
    with open(os.environ[JOB_VARIABLE], encoding="utf-8") as file:
        job = json.load(file)
    worker, config = _find(job["worker"]), BenchmarkWorkerConfig.from_dict(job)
    start = time.perf_counter()
    result = worker(config)
    report = _report(result, time.perf_counter() - start, config.benchmark_epochs)
    print("\n" + json.dumps(report, default=lambda item: item.tolist()), flush=True)


if __name__ == "__main__":
    main()
