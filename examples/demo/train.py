"""Trains a network on scikit-learn's digits, as its recipe says, and marks each phase. run.sh runs it."""

import os
import pickle
from pathlib import Path

import numpy as np
import wattrun
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits


def with_shifts(images: np.ndarray, labels: np.ndarray, pixels: int) -> tuple[np.ndarray, np.ndarray]:
    moves = [(down, right) for down in range(-pixels, pixels + 1) for right in range(-pixels, pixels + 1)]
    moved = [np.roll(images.reshape(-1, 8, 8), move, axis=(1, 2)).reshape(-1, 64) for move in moves]
    return np.concatenate(moved), np.tile(labels, len(moves))


def main() -> None:
    cfg = wattrun.current_config()
    if cfg is None:
        raise SystemExit("this needs a recipe: start it as run.sh does")
    threadpool_limits(cfg.threads)

    with wattrun.span("load"):
        images, labels = load_digits(return_X_y=True)
        train_x, test_x, train_y, test_y = train_test_split(
            (images / 16).astype("float32"), labels, test_size=cfg.data.test_share, random_state=cfg.seed
        )
        train_x, train_y = with_shifts(train_x, train_y, cfg.data.shift_pixels)
    network = MLPClassifier(
        list(cfg.model.layers),
        batch_size=cfg.optimizer.batch_size,
        learning_rate_init=cfg.optimizer.lr,
        random_state=cfg.seed,
    )

    # A trial is judged by its spans named `benchmark`, so starting Python does not count.
    training = "benchmark" if os.environ.get("WATTRUN_BENCHMARK") else "train"
    for epoch in range(1, cfg.epochs + 1):
        with wattrun.span(training, images=len(train_x)):
            network.partial_fit(train_x, train_y, classes=np.arange(10))
        if epoch % 5 == 0:
            with wattrun.span("evaluate"):
                accuracy = network.score(test_x, test_y)
                Path(os.environ["WATTRUN_RUN_DIR"], "network.pickle").write_bytes(pickle.dumps(network))
            print(f"epoch {epoch:3}  loss {network.loss_:.4f}  test accuracy {accuracy:.1%}", flush=True)


if __name__ == "__main__":
    main()
