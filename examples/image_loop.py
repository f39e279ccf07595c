"""Trains a small PyTorch image classifier. TensorFlow is never imported.

tfds-ingest build balanced_images ~/photos --file-format array_record
python examples/image_loop.py balanced_images
"""

import argparse
from typing import Any

import tensorflow_datasets as tfds
import torch
from torch import nn

SIZE = 32


def collate(examples: list[dict[str, Any]]) -> tuple[torch.Tensor, torch.Tensor]:
    images = [torch.tensor(example["image"]).permute(2, 0, 1)[None] / 255 for example in examples]
    resized = [nn.functional.interpolate(image, SIZE, mode="area") for image in images]
    return torch.cat(resized) - 0.5, torch.tensor([example["label"] for example in examples])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="a dataset built with --file-format array_record")
    parser.add_argument("--data-dir")
    parser.add_argument("--epochs", type=int, default=10)
    args = parser.parse_args()
    torch.manual_seed(0)

    sources = tfds.data_source(args.name, data_dir=args.data_dir)
    # Read no example here first: array_record hangs in workers that are forked after that.
    loaders = {
        split: torch.utils.data.DataLoader(
            source, 16, shuffle=True, num_workers=2, collate_fn=collate, persistent_workers=True
        )
        for split, source in sources.items()
    }
    model = nn.Sequential(
        nn.Conv2d(3, 16, 3, stride=2),
        nn.ReLU(),
        nn.Conv2d(16, 32, 3, stride=2),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(32 * 7 * 7, sources["train"].dataset_info.features["label"].num_classes),
    )
    optimizer = torch.optim.Adam(model.parameters())
    losses = []
    for _ in range(args.epochs):
        total = 0.0
        for images, labels in loaders["train"]:
            loss = nn.functional.cross_entropy(model(images), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item() * len(labels)
        losses.append(total / len(sources["train"]))
    print(f"loss: {losses[0]:.3f} -> {losses[-1]:.3f}")
    if "validation" in loaders:
        with torch.no_grad():
            right = sum((model(x).argmax(1) == y).sum().item() for x, y in loaders["validation"])
        print(f"validation accuracy: {right / len(sources['validation']):.3f}")


if __name__ == "__main__":
    main()
