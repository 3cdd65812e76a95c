"""Trains the dense network with Keras, on any of its backends."""

from __future__ import annotations

import contextlib
from typing import Any

import keras

from ..training_device import BenchmarkWorkerConfig
from .dense import NO_GPU, DenseJob


def _visible_gpus() -> list[str]:
    if keras.backend.backend() == "torch":
        from .torch_worker import visible_gpus

        return visible_gpus()
    if keras.backend.backend() == "jax":
        import jax

        return [device.device_kind for device in jax.devices() if device.platform != "cpu"]
    import tensorflow

    return [device.name for device in tensorflow.config.list_physical_devices("GPU")]


def _network(job: DenseJob) -> Any:
    layers = [keras.Input(job.train[0].shape[1:])]
    if job.normalises:
        layers.append(keras.layers.Normalization(mean=job.train[0].mean(0), variance=job.train[0].var(0)))
    layers += [keras.layers.Dense(width, activation=job.activation) for width in job.widths]
    network = keras.Sequential([*layers, keras.layers.Dense(job.outputs)])
    optimiser = keras.optimizers.get(job.optimiser)
    optimiser.learning_rate = job.learning_rate
    options = dict(job.compile_options)
    if keras.backend.backend() == "torch":
        options.pop("steps_per_execution", None)  # which that backend refuses
    network.compile(optimizer=optimiser, loss=job.loss, **options)
    return network


def run(config: BenchmarkWorkerConfig) -> dict[str, Any]:
    job, gpus = DenseJob(config), _visible_gpus()
    if job.wants_gpu and not gpus:
        return NO_GPU
    keras.utils.set_random_seed(0)
    # Apple's GPU cannot be hidden from a process.
    with keras.device("cpu:0") if gpus and not job.wants_gpu else contextlib.nullcontext():
        network = _network(job)

        def fit(epochs: int) -> float:
            options = {"batch_size": job.batch_size, "shuffle": job.shuffles, "verbose": 0}
            history = network.fit(*job.train, validation_data=job.validation, epochs=epochs, **options).history
            return float(history["val_loss"][-1])

        return job.measure(fit, gpus)
