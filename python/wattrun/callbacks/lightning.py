"""For Lightning's Trainer."""

from __future__ import annotations

import importlib.util
import sys
from typing import Any

from .epochs import EpochMeter, batch_size

# The two packages refuse each other's callbacks, so follow the one that the program uses.
if "lightning.pytorch" in sys.modules or (
    "pytorch_lightning" not in sys.modules and importlib.util.find_spec("lightning")
):
    from lightning.pytorch import Callback
else:
    from pytorch_lightning import Callback  # type: ignore[no-redef, unused-ignore]


class LightningEnergyCallback(Callback):  # type: ignore[misc, unused-ignore]
    """Marks each epoch as a span with its samples, and logs its joules to the trainer's loggers."""

    def __init__(self) -> None:
        self._epochs = EpochMeter()

    def on_train_epoch_start(self, trainer: Any, pl_module: Any) -> None:
        self._epochs.begin(measures=trainer.is_global_zero)

    def on_train_batch_end(self, trainer: Any, pl_module: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        self._epochs.samples += batch_size(batch)

    def on_train_batch_start(self, trainer: Any, pl_module: Any, batch: Any, batch_idx: int) -> None:
        # Resuming in the middle of an epoch skips the hook for its start.
        if not self._epochs.is_open:
            self.on_train_epoch_start(trainer, pl_module)

    def on_train_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        figures = self._epochs.end()
        for logger in trainer.loggers if figures else ():
            logger.log_metrics({**figures, "epoch": trainer.current_epoch}, step=trainer.global_step)

    def on_exception(self, trainer: Any, pl_module: Any, exception: BaseException) -> None:
        self._epochs.close()

    def on_train_end(self, trainer: Any, pl_module: Any) -> None:
        self._epochs.close()
