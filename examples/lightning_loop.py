"""Trains an image classifier with Lightning. Run again, it goes on from its last checkpoint.

tfds-ingest build balanced_images ~/photos
python examples/lightning_loop.py balanced_images --checkpoints ~/run --devices 2

Lightning stores the Loader's state in each checkpoint. A run that was stopped in mid-epoch
therefore sees the batches and the crops that it would have seen, also on other `--devices`.
"""

import argparse
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from torch import nn

from tfds_ingest import Dataset, ImageDecoder, Loader

GLOBAL_BATCH = 4


class Classifier(lightning.LightningModule):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(3, 16, 3, stride=2), nn.ReLU(), nn.Flatten(), nn.Linear(16 * 15 * 15, classes)
        )

    def training_step(self, batch: dict[str, Any]) -> torch.Tensor:
        scores = self.layers(batch["image"].movedim(-1, 1) / 255 - 0.5)
        loss = nn.functional.cross_entropy(scores, batch["label"])
        self.log("loss", loss, prog_bar=True)
        return loss

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters())


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("name", help="a built dataset of images")
parser.add_argument("--data-dir")
parser.add_argument("--checkpoints", type=Path, required=True, help="a folder")
parser.add_argument("--steps", type=int, default=1000)
parser.add_argument("--save-every", type=int, default=100, help="steps")
parser.add_argument("--devices", type=int, default=1, choices=[1, 2, 4])
parser.add_argument("--workers", type=int)
args = parser.parse_args()
torch.manual_seed(0)

decoders = {"image": ImageDecoder(32, scale=(0.5, 1), flip=True)}
data = Dataset(args.name, "train", decoders=decoders, data_dir=args.data_dir)
loader = Loader(
    data, GLOBAL_BATCH // args.devices, shuffle=True, framework="torch", workers=args.workers
)
saving = ModelCheckpoint(
    args.checkpoints, "latest", every_n_train_steps=args.save_every, enable_version_counter=False
)
trainer = lightning.Trainer(
    devices=args.devices, max_steps=args.steps, callbacks=saving, logger=False
)
latest = args.checkpoints / "latest.ckpt"
model = Classifier(data.info.features["label"].num_classes)
trainer.fit(model, loader, ckpt_path=latest if latest.exists() else None)
