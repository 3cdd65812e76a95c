"""What the Keras and PyTorch workers share: the network's settings, and the timing of a fit."""

from __future__ import annotations

import math
import os
import time
from typing import Any, Callable

import numpy

from ..spans import span
from ..training_device import BenchmarkWorkerConfig


class DenseJob:
    def __init__(self, config: BenchmarkWorkerConfig) -> None:
        model, training, compiled = (config.seawrd_config.get(name, {}) for name in ("model", "training", "compile"))
        data = numpy.load(config.data_path)
        self.config = config
        self.train, self.validation = (
            (data[f"{part}_features"], data[f"{part}_labels"].reshape(len(data[f"{part}_labels"]), -1))
            for part in ("input", "test")
        )
        neurons = model.get("num_neurons", 8)
        self.widths: list[int] = neurons if isinstance(neurons, list) else [neurons] * model.get("num_layers", 1)
        self.outputs: int = model.get("num_outputs", self.train[1].shape[1])
        self.activation: str = model.get("activation", "relu")
        self.normalises: bool = model.get("use_normalisation", True)
        self.batch_size: int = training.get("batch_size", 32)
        self.shuffles: bool = training.get("shuffle", True)
        self.loss: str = compiled.get("loss", "mean_squared_error")
        self.optimiser: str = compiled.get("optimiser", "adam")
        self.learning_rate: float = compiled.get("learning_rate", 0.001)
        self.compile_options = {
            key: compiled[key] for key in ("metrics", "steps_per_execution", "jit_compile") if key in compiled
        }
        self.wants_gpu = os.environ.get("WATTRUN_DEVICE") == "gpu"

    def measure(self, fit: Callable[[int], float], gpus: list[str]) -> dict[str, Any]:
        """`fit` trains one model for some more epochs, so what it traced while warming up is not timed."""
        epochs = self.config.benchmark_epochs
        steps = epochs * math.ceil(len(self.train[0]) / self.batch_size)
        if self.config.warmup_epochs:
            fit(self.config.warmup_epochs)
        with span("benchmark", epochs=epochs, steps=steps):
            start = time.perf_counter()
            loss = fit(epochs)
            seconds = time.perf_counter() - start
        return {
            "device": "gpu" if self.wants_gpu else "cpu",
            "times": [seconds],
            "steps": steps,
            "gpu_detected": bool(gpus),
            "gpu_devices": gpus,
            "validation_loss": loss,
        }


NO_GPU = {"gpu_detected": False, "gpu_devices": []}
