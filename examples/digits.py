"""Train a small network on scikit-learn's digits. It needs nothing of wattrun.

wattrun -- python examples/digits.py
"""

import argparse

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--epochs", type=int, default=100)
    parser.add_argument("--width", type=int, default=256, help="of each of the two hidden layers")
    parser.add_argument("--lr", type=float, default=0.001)
    parser.add_argument("--threads", type=int, default=1, help="more only spin on a network this small")
    arguments = parser.parse_args()
    threadpool_limits(arguments.threads)

    images, labels = load_digits(return_X_y=True)
    train_x, test_x, train_y, test_y = train_test_split(images / 16, labels, random_state=0)
    network = MLPClassifier([arguments.width] * 2, learning_rate_init=arguments.lr, random_state=0)
    for epoch in range(1, arguments.epochs + 1):
        network.partial_fit(train_x, train_y, classes=np.arange(10))
        if epoch % 20 == 0 or epoch == arguments.epochs:
            print(f"epoch {epoch:3}  loss {network.loss_:.4f}  test accuracy {network.score(test_x, test_y):.1%}")


if __name__ == "__main__":
    main()
