"""For Hugging Face's Trainer."""

from __future__ import annotations

import inspect
from typing import Any

from transformers import Trainer, TrainerCallback

from .epochs import EpochMeter, batch_size


def _calling_trainer() -> Any:
    """A callback is not handed its trainer, and only the trainer reaches every logger."""
    frame = inspect.currentframe()
    while frame and not isinstance(frame.f_locals.get("self"), Trainer):
        frame = frame.f_back
    return frame.f_locals["self"] if frame else None


class TransformersEnergyCallback(TrainerCallback):  # type: ignore[misc, unused-ignore]
    """Marks each epoch as a span with its samples, and logs its joules through the trainer."""

    def __init__(self) -> None:
        self._epochs = EpochMeter()
        self._hook: Any = None

    def _count(self, model: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        if model.training:
            self._epochs.samples += batch_size([keywords.get("input_ids"), arguments, keywords])

    def _stop_counting(self) -> None:
        if self._hook:
            self._hook.remove()
        self._hook = None

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **context: Any) -> None:
        self._stop_counting()
        self._hook = context["model"].register_forward_pre_hook(self._count, with_kwargs=True)
        self._epochs.begin(measures=state.is_world_process_zero)

    def on_epoch_end(self, args: Any, state: Any, control: Any, **context: Any) -> None:
        self._stop_counting()
        figures, trainer = self._epochs.end(), _calling_trainer()
        if figures and trainer:
            # Logging clears this flag, which the trainer's own entry for the epoch depends on.
            was_due = control.should_log
            trainer.log(figures)
            control.should_log = was_due

    def on_train_end(self, args: Any, state: Any, control: Any, **context: Any) -> None:
        self._stop_counting()
        self._epochs.close()
