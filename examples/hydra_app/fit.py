"""An ordinary Hydra application, which fits a polynomial to a curve. run.sh runs it under wattrun as it is."""

import json
from pathlib import Path
from typing import Any

import hydra
import numpy as np


@hydra.main(version_base=None, config_path="conf", config_name="fit")
def main(cfg: Any) -> None:
    state_file = Path(cfg.output_dir, "state.json")
    state: dict[str, Any] = {"step": 0, "weights": [0.0] * (cfg.model.degree + 1)}
    if cfg.resume and state_file.exists():
        state = json.loads(state_file.read_text())

    x = np.linspace(-1, 1, 200)
    features, targets, weights = np.vander(x, cfg.model.degree + 1), np.exp(x), np.array(state["weights"])
    for _ in range(state["step"], cfg.steps):
        weights -= cfg.lr * features.T @ (features @ weights - targets) / len(x)

    state_file.write_text(json.dumps({"step": cfg.steps, "weights": weights.tolist()}))
    error = np.abs(features @ weights - targets).max()
    print(f"degree {cfg.model.degree}, steps {state['step']} to {cfg.steps}: largest error {error:.4f}")


if __name__ == "__main__":
    main()
