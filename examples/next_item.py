"""Trains SASRec in PyTorch under its paper's protocol, and compares it with what is popular.

tfds-ingest build rating_sequences ~/Video.txt --name games --split-by leave_one_out --max-length 50
python examples/next_item.py rating_sequences/games --epochs 200
"""

import argparse

import numpy as np
import torch
from scipy.sparse import csr_matrix
from torch import nn
from torch.nn import functional as F

from tfds_ingest import Dataset, Loader, interactions, ranking_metrics, ranks, sample_negatives

LENGTH, WIDTH = 50, 50


class SASRec(nn.Module):
    def __init__(self, items: int) -> None:
        super().__init__()
        self.items, self.ages = nn.Embedding(items, WIDTH), nn.Embedding(LENGTH, WIDTH)
        nn.init.normal_(self.items.weight, std=0.01)
        nn.init.normal_(self.ages.weight, std=0.1)
        self.drop, self.norm = nn.Dropout(0.5), nn.LayerNorm(WIDTH, elementwise_affine=False)
        layers = ([nn.Linear(WIDTH, n * WIDTH) for n in (3, 1, 1)] for _ in range(2))
        self.blocks = nn.ModuleList(map(nn.ModuleList, layers))

    def forward(self, batch: dict) -> torch.Tensor:
        """The state after each event. Most of a batch is padding, so only attention sees that."""
        row, step = batch["item_mask"].nonzero(as_tuple=True)
        ages = self.ages(batch["item_len"][row] - 1 - step)
        x = self.drop(self.items(batch["items"][row, step]) * WIDTH**0.5 + ages)
        for attention, inner, outer in self.blocks:
            padded = torch.zeros(len(batch["items"]), 1, LENGTH, 3 * WIDTH)
            padded[row, 0, step] = attention(self.norm(x))
            mixed = F.scaled_dot_product_attention(*padded.chunk(3, -1), is_causal=True)
            x = x + self.drop(mixed[row, 0, step])
            x = x + self.drop(outer(inner(self.norm(x)).relu()))
        return self.norm(x)


@torch.no_grad()
def evaluate(model: SASRec, test: Loader, events: list[csr_matrix]) -> None:
    """Ranks each label among 100 drawn items, as the paper does, and among all unseen ones."""
    found, rng = {}, np.random.default_rng(0)
    popularity, before, had = events[0].sum(0), events[0] + events[1], sum(events)
    for batch in test:
        labels, users = batch["label"].numpy(), batch["user"].numpy()
        seen = before[users]  # Not `had`, which can hold events that come after the label.
        ours = (model(batch)[batch["item_len"].cumsum(0) - 1] @ model.items.weight.T).numpy()
        drawn = np.column_stack([0 * labels, labels, sample_negatives(had[users], 100, rng)])
        for name, scores in ("SASRec", ours), ("popular", np.broadcast_to(popularity, ours.shape)):
            among_drawn = ranks(np.take_along_axis(scores, drawn, 1), np.ones_like(labels))
            found.setdefault(f"{name}, 100 negatives", []).extend(among_drawn)
            found.setdefault(f"{name}, all items", []).extend(ranks(scores, labels, seen))
    for name, own in found.items():
        print(name, {metric: round(value, 4) for metric, value in ranking_metrics(own).items()})


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("dataset", help="such as rating_sequences/games")
    parser.add_argument("--data-dir")
    parser.add_argument("--epochs", type=int, default=20)
    dataset, data_dir, epochs = vars(parser.parse_args(argv)).values()
    torch.manual_seed(0)
    torch.set_flush_denormal(True)  # Adam's moments for rare items would slow a CPU down.
    events = [interactions(dataset, [s], data_dir) for s in ("train", "validation", "test")]
    trained_on, rng = events[0], np.random.default_rng(0)
    train, test = (Dataset(dataset, s, data_dir=data_dir, cache=True) for s in ("train", "test"))
    options = {"framework": "torch", "max_length": LENGTH, "workers": 0}
    batches = Loader(train, 128, shuffle=True, remainder="keep", targets=True, **options)
    model = SASRec(trained_on.shape[1])
    optimizer = torch.optim.Adam(model.parameters(), 0.001, (0.9, 0.98), fused=True)
    for epoch in range(1, epochs + 1):
        for batch in batches:
            negatives = sample_negatives(trained_on[batch["user"].numpy()], LENGTH, rng)
            pairs = torch.stack([batch["targets"], torch.from_numpy(negatives)], -1)
            logits = (model.items(pairs[batch["item_mask"] > 0]) * model(batch)[:, None]).sum(-1)
            optimizer.zero_grad()
            (F.softplus(-logits[:, 0]) + F.softplus(logits[:, 1])).mean().backward()
            optimizer.step()
        if epoch % 20 == 0 or epoch == epochs:
            print(f"After {epoch} epochs:")
            evaluate(model.eval(), Loader(test, 256, **options), events)
            model.train()


if __name__ == "__main__":
    main()
