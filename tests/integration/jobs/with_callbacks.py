"""Trains for two epochs of 50 samples with the framework that is named, and prints what its logger was given."""

import json
import sys

import torch
import wattrun

ROWS = [{"x": torch.randn(4), "labels": torch.randn(1)} for _ in range(50)]
logged = []


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 1)

    def forward(self, x, labels):
        return {"loss": torch.nn.functional.mse_loss(self.layer(x), labels)}


def with_lightning():
    import lightning

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = Model()

        def training_step(self, batch):
            return self.model(**batch)["loss"]

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    class Logger(lightning.pytorch.loggers.CSVLogger):
        def log_metrics(self, metrics, step=None):
            logged.append(metrics)
            super().log_metrics(metrics, step)

    options = {"max_epochs": 2, "accelerator": "cpu", "enable_progress_bar": False, "logger": Logger("logs")}
    trainer = lightning.Trainer(callbacks=[wattrun.LightningEnergyCallback()], **options)
    trainer.fit(Module(), torch.utils.data.DataLoader(ROWS, batch_size=8))


def with_transformers():
    import transformers

    class Logger(transformers.TrainerCallback):
        def on_log(self, args, state, control, logs, **_):
            logged.append(dict(logs))

    options = {"num_train_epochs": 2, "use_cpu": True, "logging_strategy": "epoch", "eval_strategy": "epoch"}
    arguments = transformers.TrainingArguments("out", report_to=[], save_strategy="no", disable_tqdm=True, **options)
    callbacks = [Logger(), wattrun.TransformersEnergyCallback()]
    transformers.Trainer(Model(), arguments, train_dataset=ROWS, eval_dataset=ROWS, callbacks=callbacks).train()
    assert sum("loss" in entry for entry in logged) == 2


def with_data_loader():
    """Forked workers inherit the monitor."""
    monitor = wattrun.create_energy_monitor()

    def collate(rows):
        with monitor.sample() as sample, wattrun.span("epoch", samples=len(rows)):
            return sample, wattrun.is_main_process()

    for _ in range(2):
        for sample, is_main in torch.utils.data.DataLoader(ROWS, batch_size=25, num_workers=2, collate_fn=collate):
            logged.append({"devices": len(sample.devices), "is_main": is_main})


globals()[f"with_{sys.argv[1]}"]()
print("\n" + json.dumps(logged))
