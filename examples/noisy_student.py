"""Noisy Student on SVHN: a teacher labels the unlabelled pool, and a noised student learns both.

tfds-ingest build svhn_semisupervised
python examples/noisy_student.py svhn_semisupervised

The network is small and the noise is simple, so this shows the method and not the paper's accuracy.
"""

import argparse
import itertools
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import nn

from tfds_ingest import Dataset, ImageDecoder, Loader

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
# No flip: a mirrored digit is another digit, or none.
SHIFTED = {"image": ImageDecoder(32, shift=4)}


def network(width: int, dropout: float) -> nn.Module:
    layers = []
    for before, after in itertools.pairwise([3, width, 2 * width, 4 * width]):
        layers += [nn.Conv2d(before, after, 3, 2, 1), nn.GroupNorm(4, after), nn.ReLU()]
    head = nn.Flatten(), nn.Dropout(dropout), nn.Linear(4 * width * 4 * 4, 10)
    return nn.Sequential(*layers, *head).to(DEVICE)


def noise(example: dict[str, Any], rng: np.random.Generator) -> dict[str, Any]:
    """Shuffles the colours, and greys out a square."""
    image = example["image"][..., rng.permutation(3)]
    top, left = rng.integers(0, 24, 2)
    image[top : top + 8, left : left + 8] = 128
    return example | {"image": image}


def logits(model: nn.Module, batch: dict[str, Any]) -> torch.Tensor:
    return model(batch["image"].to(DEVICE).movedim(-1, 1) / 255 - 0.5)


def train(model: nn.Module, loader: Loader, steps: int) -> nn.Module:
    optimizer = torch.optim.AdamW(model.parameters(), 3e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    epochs = itertools.chain.from_iterable(itertools.repeat(loader))
    for batch in itertools.islice(epochs, steps):
        loss = nn.functional.cross_entropy(logits(model, batch), batch["label"].to(DEVICE))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    return model.eval()


@torch.no_grad()
def predict(model: nn.Module, data: Dataset, workers: int | None) -> tuple[np.ndarray, np.ndarray]:
    """The confidence and the digit for each example, in the dataset's order."""
    loader = Loader(data, 1024, features=["image"], framework="torch", workers=workers)
    best = torch.cat([logits(model, batch).softmax(1) for batch in loader]).cpu().max(1)
    return best.values.numpy(), best.indices.numpy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="a svhn_semisupervised dataset")
    parser.add_argument("--data-dir")
    parser.add_argument("--steps", type=int, default=5000, help="for each model")
    parser.add_argument("--batch-size", type=int, default=128)
    parser.add_argument("--confidence", type=float, default=0.9, help="the least that is kept")
    parser.add_argument("--workers", type=int)
    args = parser.parse_args()
    torch.manual_seed(0)

    def split(name: str, decoders: Any = None) -> Dataset:
        return Dataset(args.name, name, decoders=decoders, data_dir=args.data_dir)

    def batches(data: Dataset, **options: Any) -> Loader:
        options |= {"shuffle": True, "framework": "torch", "workers": args.workers}
        return Loader(data, min(args.batch_size, len(data)), features=["image", "label"], **options)

    def report(name: str, model: nn.Module) -> None:
        _, digits = predict(model, test := split("test"), args.workers)
        print(f"{name}'s test accuracy: {np.mean(digits == test.table['label'].to_numpy()):.3f}")

    labeled = split("train", SHIFTED)
    teacher = train(network(16, dropout=0), batches(labeled), args.steps)
    report("teacher", teacher)

    # The teacher sees clean images. The student gets the same ones, shifted.
    confidence, digits = predict(teacher, split("unlabeled"), args.workers)
    pool = split("unlabeled", SHIFTED).with_columns(label=digits, confidence=confidence)
    confident = pool.select(pl.col("confidence") >= args.confidence)
    # `true_label` serves only this line. No model sees it.
    right = confident.select(pl.col("label") == pl.col("true_label"))
    print(f"pseudo-labels: {len(confident):,} kept of {len(pool):,}, {len(right):,} right")

    both = labeled.with_columns(confidence=np.ones(len(labeled), np.float32)) + confident
    loader = batches(both, balance="label", transform=noise)
    report("student", train(network(32, dropout=0.3), loader, args.steps))


if __name__ == "__main__":
    main()
