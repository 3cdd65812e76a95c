"""An Accelerate script that knows nothing of wattrun."""

import os

import accelerate
import torch

accelerator = accelerate.Accelerator(cpu=True)
layer = torch.nn.Linear(1, 1)
data = torch.utils.data.DataLoader(torch.linspace(0, 1, 16).unsqueeze(1), batch_size=2)
model, optimizer, data = accelerator.prepare(layer, torch.optim.SGD(layer.parameters(), lr=0.1), data)
steps = 0
for batch in [*data, *data]:
    optimizer.zero_grad()
    accelerator.backward((model(batch) - 2 * batch).square().mean())
    optimizer.step()
    steps += 1
os.write(1, f"result {accelerator.process_index} {accelerator.num_processes} {steps} {layer.weight.item()}\n".encode())
accelerator.wait_for_everyone()
accelerator.end_training()
