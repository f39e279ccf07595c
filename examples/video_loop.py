"""Trains a small PyTorch video classifier. TensorFlow is never imported.

tfds-ingest build video_folder ~/clips --name clips --storage h264
python examples/video_loop.py video_folder/clips
"""

import argparse

import torch
from torch import nn

from tfds_ingest import ClipDecoder, Dataset, Loader

FRAMES, SIZE = 8, 32

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("name", help="a built video_folder dataset")
parser.add_argument("--data-dir")
parser.add_argument("--epochs", type=int, default=10)
parser.add_argument("--workers", type=int)
args = parser.parse_args()
torch.manual_seed(0)


def batches(split: str, decoder: ClipDecoder, shuffle: bool) -> Loader:
    data = Dataset(args.name, split, decoders={"video": decoder}, data_dir=args.data_dir)
    return Loader(data, 4, shuffle=shuffle, framework="torch", workers=args.workers)


def scores(clips: torch.Tensor) -> torch.Tensor:
    """Conv3d takes [batch, 3, frames, height, width]."""
    return model(clips.movedim(-1, 1) / 255 - 0.5)


decoder = ClipDecoder(FRAMES, 2, "random", SIZE, scale=(0.5, 1), flip=True)
train = batches("train", decoder, shuffle=True)
model = nn.Sequential(
    nn.Conv3d(3, 16, 3, stride=(1, 2, 2)),
    nn.ReLU(),
    nn.Conv3d(16, 32, 3, stride=(1, 2, 2)),
    nn.ReLU(),
    nn.AdaptiveMaxPool3d(1),
    nn.Flatten(),
    nn.Linear(32, train.data.info.features["label"].num_classes),
)
optimizer = torch.optim.Adam(model.parameters())
losses = []
for _ in range(args.epochs):
    total = 0.0
    for batch in train:
        loss = nn.functional.cross_entropy(scores(batch["video"]), batch["label"])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.item()
    losses.append(total / len(train))
print(f"loss: {losses[0]:.3f} -> {losses[-1]:.3f}")

if "validation" in train.data.info.splits:
    decoder = ClipDecoder(FRAMES, 2, size=SIZE, views=(2, 3))
    validation, right = batches("validation", decoder, shuffle=False), 0
    with torch.no_grad():
        for batch in validation:
            means = torch.stack([scores(views).softmax(1).mean(0) for views in batch["video"]])
            right += (means.argmax(1) == batch["label"]).sum().item()
    print(f"validation accuracy: {right / len(validation.data):.3f}")
