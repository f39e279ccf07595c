"""Trains a next-item model in Keras, and compares it with recommending what is popular.

tfds-ingest build rating_sequences ~/ml-latest-small --name next --prefixes --max-length 20
python examples/next_item.py rating_sequences/next
"""

import argparse

import keras
import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds

import tfds_ingest

LENGTH, WIDTH, TOP = 20, 64, 10


def make_model(num_items: int) -> keras.Model:
    """Scores every item from a weighted mean of the history, in which recent items count most."""
    items = keras.Input([LENGTH], dtype="int64", name="items")
    mask = keras.Input([LENGTH], dtype="float32", name="item_mask")
    weights = keras.ops.expand_dims(mask * 0.8 ** np.arange(LENGTH, dtype="float32")[::-1], -1)
    embedded = keras.layers.Embedding(num_items, WIDTH)(items)
    taste = keras.ops.sum(embedded * weights, axis=1) / keras.ops.sum(weights, axis=1)
    scores = keras.layers.Dense(num_items)(keras.layers.Dropout(0.3)(taste))
    return keras.Model({"items": items, "item_mask": mask}, scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("dataset", help="such as rating_sequences/next")
    parser.add_argument("--data-dir")
    parser.add_argument("--epochs", type=int, default=4)
    args = parser.parse_args()
    keras.utils.set_random_seed(0)
    builder = tfds.builder(args.dataset, data_dir=args.data_dir)
    num_items = len(tfds_ingest.item_ids(builder))

    def batches(split: str) -> tf.data.Dataset:
        examples = builder.as_dataset(split=split)
        padded = tfds_ingest.padded_batch(examples, 256, max_length=LENGTH, side="left")
        return padded.map(lambda b: ({k: b[k] for k in ("items", "item_mask")}, b["label"])).cache()

    train, test = batches("train"), batches("test")
    model = make_model(num_items)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(0.01), loss)
    model.fit(train.shuffle(1000), epochs=args.epochs, shuffle=False, verbose=2)

    # Both rank all the items, with no sampled negatives.
    counts = sum(np.bincount(labels, minlength=num_items) for _, labels in train)
    popular = np.argsort(-counts, kind="stable")[:TOP]
    model_hits, popular_hits = [], []
    for inputs, labels in test.as_numpy_iterator():
        best = tf.math.top_k(model(inputs), TOP).indices.numpy()
        model_hits.extend((best == labels[:, None]).any(axis=1))
        popular_hits.extend(np.isin(labels, popular))
    print(
        f"hit rate at {TOP}: model {np.mean(model_hits):.4f}, popular {np.mean(popular_hits):.4f}"
    )


if __name__ == "__main__":
    main()
