"""Trains the dense network with PyTorch. Its settings have Keras's names."""

from __future__ import annotations

from typing import Any

import torch
from torch import nn

from ..training_device import BenchmarkWorkerConfig
from .dense import NO_GPU, DenseJob

_ACTIVATIONS = {
    **{
        name.lower(): getattr(nn, name)
        for name in ("ReLU", "Tanh", "Sigmoid", "ELU", "SELU", "GELU", "SiLU", "Softplus", "Mish")
    },
    "swish": nn.SiLU,
    "leaky_relu": nn.LeakyReLU,
    "linear": nn.Identity,
}
_LOSSES = {
    **dict.fromkeys(("mse", "mean_squared_error"), nn.MSELoss),
    **dict.fromkeys(("mae", "mean_absolute_error"), nn.L1Loss),
    "huber": nn.HuberLoss,
    "binary_crossentropy": nn.BCEWithLogitsLoss,
    **dict.fromkeys(("categorical_crossentropy", "sparse_categorical_crossentropy"), nn.CrossEntropyLoss),
}
_OPTIMISERS = {
    name.lower(): getattr(torch.optim, name)
    for name in ("Adam", "AdamW", "Adamax", "NAdam", "SGD", "RMSprop", "Adagrad", "Adadelta")
}


def _pick(table: dict[str, Any], name: str, key: str) -> Any:
    if name.lower() not in table:
        raise SystemExit(f"{key} is {name!r}, but the PyTorch worker knows only {', '.join(table)}")
    return table[name.lower()]


def visible_gpus() -> list[str]:
    if torch.cuda.is_available():
        return [torch.cuda.get_device_name(i) for i in range(torch.cuda.device_count())]
    return ["mps"] if torch.backends.mps.is_available() else []


def _network(job: DenseJob) -> Any:
    layers, width = [], job.train[0].shape[1]
    for next_width in job.widths:
        layers += [nn.Linear(width, next_width), _pick(_ACTIVATIONS, job.activation, "model.activation")()]
        width = next_width
    return nn.Sequential(*layers, nn.Linear(width, job.outputs))


def run(config: BenchmarkWorkerConfig) -> dict[str, Any]:
    job, gpus = DenseJob(config), visible_gpus()
    if job.wants_gpu and not gpus:
        return NO_GPU
    device = "cpu" if not job.wants_gpu else "cuda" if torch.cuda.is_available() else "mps"
    torch.manual_seed(0)
    network, loss_of = _network(job).to(device), _pick(_LOSSES, job.loss, "compile.loss")()
    optimiser = _pick(_OPTIMISERS, job.optimiser, "compile.optimiser")(network.parameters(), lr=job.learning_rate)
    x, y, x_val, y_val = (torch.from_numpy(array).to(device) for array in (*job.train, *job.validation))
    if job.loss.startswith("sparse"):
        y, y_val = y.long().ravel(), y_val.long().ravel()
    if job.normalises:
        mean, deviation = x.mean(0), x.std(0, unbiased=False).clamp_min(1e-7)
        x, x_val = (x - mean) / deviation, (x_val - mean) / deviation

    def fit(epochs: int) -> float:
        for _ in range(epochs):
            order = (torch.randperm if job.shuffles else torch.arange)(len(x), device=device)
            for rows in order.split(job.batch_size):
                optimiser.zero_grad()
                loss_of(network(x[rows]), y[rows]).backward()
                optimiser.step()
            with torch.no_grad():
                loss = float(loss_of(network(x_val), y_val))
        return loss

    return job.measure(fit, gpus)
