"""Trains a small image classifier in plain JAX. TensorFlow is never imported.

tfds-ingest build balanced_images ~/photos
python examples/jax_loop.py balanced_images

`remainder="pad"` gives the last batch of validation the shape of the others, so that nothing is
compiled again, and `is_real` leaves its repeats out of the count.
"""

import argparse

import jax
import jax.numpy as jnp

from tfds_ingest import Dataset, ImageDecoder, Loader

SIZE, HIDDEN, RATE = 16, 64, 0.05
Weights = tuple[jax.Array, jax.Array]
Batch = dict[str, jax.Array]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("name", help="a built dataset of images")
parser.add_argument("--data-dir")
parser.add_argument("--epochs", type=int, default=10)
parser.add_argument("--workers", type=int)
args = parser.parse_args()


def batches(split: str, decoder: ImageDecoder, **options: object) -> Loader:
    """Without the text features, a whole batch can go into a compiled function."""
    data = Dataset(args.name, split, decoders={"image": decoder}, data_dir=args.data_dir)
    features = ["image", "label"]
    return Loader(data, 8, features=features, framework="jax", workers=args.workers, **options)


def scores(weights: Weights, images: jax.Array) -> jax.Array:
    return jax.nn.relu((images.reshape(len(images), -1) / 255 - 0.5) @ weights[0]) @ weights[1]


def loss_of(weights: Weights, batch: Batch) -> jax.Array:
    logs = jax.nn.log_softmax(scores(weights, batch["image"]))
    return -jnp.take_along_axis(logs, batch["label"][:, None], 1).mean()


@jax.jit
def step(weights: Weights, batch: Batch) -> tuple[Weights, jax.Array]:
    loss, slopes = jax.value_and_grad(loss_of)(weights, batch)
    return jax.tree.map(lambda own, slope: own - RATE * slope, weights, slopes), loss


@jax.jit
def count_right(weights: Weights, batch: Batch) -> jax.Array:
    return ((scores(weights, batch["image"]).argmax(1) == batch["label"]) & batch["is_real"]).sum()


train = batches("train", ImageDecoder(SIZE, scale=(0.5, 1), flip=True), shuffle=True)
classes = train.data.info.features["label"].num_classes
initial = jax.nn.initializers.lecun_normal()
weights = initial(jax.random.key(0), (SIZE * SIZE * 3, HIDDEN)), jnp.zeros((HIDDEN, classes))
losses = []
for _ in range(args.epochs):
    total = 0.0
    for batch in train:
        weights, loss = step(weights, batch)
        total += loss
    losses.append(total / len(train))
print(f"loss: {losses[0]:.3f} -> {losses[-1]:.3f}")

if "validation" in train.data.info.splits:
    validation = batches("validation", ImageDecoder(SIZE), remainder="pad")
    right = sum(count_right(weights, batch) for batch in validation)
    print(f"validation accuracy: {right / len(validation.data):.3f}")
