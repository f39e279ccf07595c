"""Trains a small PyTorch image classifier. TensorFlow is never imported.

tfds-ingest build balanced_images ~/photos
python examples/image_loop.py balanced_images
"""

import argparse

import torch
from torch import nn

from tfds_ingest import Dataset, ImageDecoder, Loader

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("name", help="a built dataset of images")
parser.add_argument("--data-dir")
parser.add_argument("--epochs", type=int, default=10)
parser.add_argument("--workers", type=int)
args = parser.parse_args()
torch.manual_seed(0)


def batches(split: str, decoder: ImageDecoder, shuffle: bool) -> Loader:
    data = Dataset(args.name, split, decoders={"image": decoder}, data_dir=args.data_dir)
    return Loader(data, 8, shuffle=shuffle, framework="torch", workers=args.workers)


def scores(images: torch.Tensor) -> torch.Tensor:
    """Conv2d takes [batch, 3, height, width]."""
    return model(images.movedim(-1, 1) / 255 - 0.5)


train = batches("train", ImageDecoder(32, scale=(0.5, 1), flip=True), shuffle=True)
model = nn.Sequential(
    nn.Conv2d(3, 16, 3, stride=2),
    nn.ReLU(),
    nn.Conv2d(16, 32, 3, stride=2),
    nn.ReLU(),
    nn.Flatten(),
    nn.Linear(32 * 7 * 7, train.data.info.features["label"].num_classes),
)
optimizer = torch.optim.Adam(model.parameters())
losses = []
for _ in range(args.epochs):
    total = 0.0
    for batch in train:
        loss = nn.functional.cross_entropy(scores(batch["image"]), batch["label"])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.item()
    losses.append(total / len(train))
print(f"loss: {losses[0]:.3f} -> {losses[-1]:.3f}")

if "validation" in train.data.info.splits:
    validation = batches("validation", ImageDecoder(32, resize=36), shuffle=False)
    with torch.no_grad():
        right = sum((scores(own["image"]).argmax(1) == own["label"]).sum() for own in validation)
    print(f"validation accuracy: {right / len(validation.data):.3f}")
