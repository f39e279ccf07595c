"""Trains a small PyTorch detector, which also learns the masks if the dataset has any.

tfds-ingest build image_folder dummy_data/objects --name objects
python examples/detector.py image_folder/objects
"""

import argparse

import torch
from torch import nn
from torch.nn import functional

from tfds_ingest import Dataset, ImageDecoder, Loader

SIZE, GRID = 64, 8


class Detector(nn.Module):
    """Each cell of a grid gives the class and the box of the object whose centre it holds."""

    def __init__(self, classes: int, mask_classes: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for given, made, stride in [(3, 16, 2), (16, 32, 2), (32, 64, 2), (64, 64, 1)]:
            layers += [nn.Conv2d(given, made, 3, stride, 1), nn.BatchNorm2d(made), nn.ReLU()]
        self.body = nn.Sequential(*layers)
        self.parts = [1 + classes, 4, mask_classes]
        self.head = nn.Conv2d(64, sum(self.parts), 1)

    def forward(self, images: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """Scores as [batch, cell, 1 + classes], boxes as [batch, cell, 4], and a mask's scores."""
        features = self.body(images.movedim(-1, 1) / 255 - 0.5)
        scores, sides, mask = self.head(features).split(self.parts, dim=1)
        steps = (torch.arange(GRID) + 0.5) / GRID
        centres = torch.cartesian_prod(steps, steps).repeat(1, 2)
        boxes = centres + sides.flatten(2).mT * torch.tensor([-1, -1, 1, 1]) / GRID
        return scores.flatten(2).mT, boxes, mask


def loss_of(model: Detector, batch: dict, ignore: int | None) -> torch.Tensor:
    scores, boxes, mask = model(batch["image"])
    objects = batch["objects"]
    # Padding has the label -1. A crowd's box is around many objects, so it is not learned.
    example, slot = torch.where((objects["label"] >= 0) & ~objects["is_crowd"])
    wanted = objects["bbox"][example, slot]
    row, column = ((wanted[:, :2] + wanted[:, 2:]) / 2 * GRID).long().clamp(max=GRID - 1).T
    cell = row * GRID + column
    classes = torch.zeros(scores.shape[:2], dtype=torch.long)
    classes[example, cell] = objects["label"][example, slot] + 1
    loss = functional.cross_entropy(scores.mT, classes)
    loss += (boxes[example, cell] - wanted).abs().sum() / max(len(wanted), 1)
    if "mask" in batch:
        mask = functional.interpolate(mask, SIZE, mode="bilinear")
        loss += functional.cross_entropy(mask, batch["mask"][..., 0].long(), ignore_index=ignore)
    return loss


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="a dataset of image_folder with boxes")
    parser.add_argument("--data-dir")
    parser.add_argument("--epochs", type=int, default=40)
    parser.add_argument("--workers", type=int, help="default: one for each core")
    args = parser.parse_args()
    torch.manual_seed(0)

    decoder = ImageDecoder(SIZE, "random", flip=True, fit="pad")
    data = Dataset(args.name, "train", decoders={"image": decoder}, data_dir=args.data_dir)
    loader = Loader(data, 8, shuffle=True, framework="torch", max_objects=100, workers=args.workers)
    metadata = dict(data.info.metadata.items())
    classes = data.info.features["objects"]["label"].num_classes
    model = Detector(classes, len(metadata.get("mask_classes", [])))
    optimizer = torch.optim.Adam(model.parameters(), 3e-3)
    losses = []
    for _ in range(args.epochs):
        total = 0.0
        for batch in loader:
            loss = loss_of(model, batch, metadata.get("mask_ignore"))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item()
        losses.append(total / len(loader))
    print(f"loss: {losses[0]:.3f} -> {losses[-1]:.3f}")


if __name__ == "__main__":
    main()
