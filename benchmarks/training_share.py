"""How fast a model trains on the Loader, as a share of its rate on one batch that is at hand.

That batch is already on the accelerator. The models are a ResNet-18 and its 3D form, at 224 px,
with bfloat16 on a GPU. Without one they are made narrow and run on the CPU, where they compete with
the workers: such a run shows that the benchmark works, and nothing about feeding a GPU.
"""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks import loader_media, rates
from benchmarks.harness import Bench
from benchmarks.rates import Reader

BATCHES = {"image": 128, "video": 16}
_CPU_SHRINK, _EPOCH_STEPS = 16, 200


def _resnet(axes: int, width: int, classes: int) -> Any:
    from torch import nn

    conv, norm = (getattr(nn, f"{layer}{axes}d") for layer in ("Conv", "BatchNorm"))

    def unit(before: int, after: int, kernel: Any, stride: Any) -> nn.Module:
        padding = [side // 2 for side in kernel] if isinstance(kernel, tuple) else kernel // 2
        return nn.Sequential(conv(before, after, kernel, stride, padding, bias=False), norm(after))

    class Block(nn.Module):
        def __init__(self, before: int, after: int) -> None:
            super().__init__()
            stride = after // before
            self.first, self.second = unit(before, after, 3, stride), unit(after, after, 3, 1)
            self.skip = nn.Identity() if stride == 1 else unit(before, after, 1, stride)

        def forward(self, x: Any) -> Any:
            return (self.second(self.first(x).relu()) + self.skip(x)).relu()

    halving = (1, 2, 2)[-axes:]
    widths = [width * factor for factor in (1, 1, 1, 2, 2, 4, 4, 8, 8)]
    return nn.Sequential(
        unit(3, width, (3, 7, 7)[-axes:], halving),
        nn.ReLU(),
        getattr(nn, f"MaxPool{axes}d")(halving),
        *itertools.starmap(Block, itertools.pairwise(widths)),
        getattr(nn, f"AdaptiveAvgPool{axes}d")(1),
        nn.Flatten(),
        nn.Linear(widths[-1], classes),
    )


def _train(name: str, data_dir: Path, decoders: dict[str, Any], is_fed: bool) -> Iterator[int]:
    import numpy as np
    import torch

    from tfds_ingest import Dataset, Loader

    [feature], on_gpu = decoders, torch.cuda.is_available()
    device, shrink = ("cuda", 1) if on_gpu else ("cpu", _CPU_SHRINK)
    size = BATCHES[feature] // shrink
    data = Dataset(name, "train", decoders=decoders, data_dir=data_dir)
    data = data.select(np.arange(size * _EPOCH_STEPS) % len(data))
    loader = Loader(data, size, shuffle=True, features=[feature, "label"], framework="torch")
    batches: Any = (
        (batch[feature].to(device, non_blocking=True), batch["label"].to(device, non_blocking=True))
        for _ in itertools.count()
        for batch in loader
    )
    if not is_fed:
        batches = itertools.repeat(next(batches))
        loader.close()
    classes = max(data.table["label"].max() + 1, 2)
    model = _resnet(2 if feature == "image" else 3, 64 // shrink, classes).to(device)
    optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)
    for inputs, labels in batches:
        inputs = inputs.movedim(-1, 1)
        if not on_gpu:  # With channels last, PyTorch's CPU kernels crash on so narrow a model.
            inputs = inputs.contiguous()
        with torch.autocast(device, torch.bfloat16, enabled=on_gpu):
            scores = model(inputs / 255 - 0.5)
            loss = torch.nn.functional.cross_entropy(scores, labels.clamp(0))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        loss.item()  # Waits for the device, so that a step is counted when it is done.
        yield size


def run(bench: Bench) -> None:
    import torch

    device = torch.cuda.get_device_name() if torch.cuda.is_available() else "the CPU alone"
    photos = loader_media.build_photos(bench, loader_media.photos(bench))
    (clips, _), clip_decoders = loader_media.build_clips(bench)
    for kind, (name, decoders) in {"photos": photos, "clips": (clips, clip_decoders)}.items():
        readers = {
            title: Reader(_train, (name, bench.scratch / "data", decoders, is_fed), cores=None)
            for title, is_fed in {"Loader": True, "one batch": False}.items()
        }
        timings = rates.measure(bench, 10_000, readers).values()
        bench.compare(f"Training on 10,000 {kind}, on {device}", "One batch at hand", *timings)
