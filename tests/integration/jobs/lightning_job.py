"""A Lightning script that knows nothing of wattrun."""

import os

import lightning
import torch


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(1, 1)

    def training_step(self, batch):
        return (self.layer(batch) - 2 * batch).square().mean()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


model = Model()
quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
trainer = lightning.Trainer(accelerator="cpu", devices=2, strategy="ddp", max_epochs=2, **quiet)
trainer.fit(model, torch.utils.data.DataLoader(torch.linspace(0, 1, 16).unsqueeze(1), batch_size=2))
os.write(
    1, f"result {trainer.global_rank} {trainer.world_size} {trainer.global_step} {model.layer.weight.item()}\n".encode()
)
trainer.strategy.barrier()
