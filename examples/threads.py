"""Times the training of a dense network, for `wattrun choose`. Needs scikit-learn.

A tiny network gains nothing from a second thread, and a large one does. For each of `tiny` and `large`:

    wattrun choose --candidate 'one env:OMP_NUM_THREADS=1' --candidate 'two env:OMP_NUM_THREADS=2' \
        -- python examples/threads.py large
"""

import argparse
import json
import time

from sklearn.datasets import load_digits
from sklearn.neural_network import MLPClassifier

# Hidden layers, batch size and epochs.
NETWORKS = {"tiny": ((8,), 64, 40), "large": ((1024, 1024, 1024), 1797, 4)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("network", choices=NETWORKS)
    layers, batch_size, epochs = NETWORKS[parser.parse_args().network]
    images, labels = load_digits(return_X_y=True)
    images = (images / 16).astype("float32")
    network = MLPClassifier(layers, batch_size=batch_size, solver="sgd", random_state=0)
    network.partial_fit(images, labels, classes=range(10))

    start = time.perf_counter()
    for _ in range(epochs):
        network.partial_fit(images, labels)
    # wattrun reads this last line, so starting Python and loading the data are not counted.
    print(json.dumps({"times": [time.perf_counter() - start], "epochs": epochs}))


if __name__ == "__main__":
    main()
