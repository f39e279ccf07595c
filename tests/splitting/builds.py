"""Writes small sources, and reads where their files went."""

from tfds_ingest.core.dataset.stored import StoredDataset


def write(root, files):
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data.encode() if isinstance(data, str) else data)
    return root


def splits_of(builder, check_labels=False):
    """File -> split. With `check_labels`, each example's class must be its first folder."""
    stored, found = StoredDataset(builder.data_dir), {}
    for split in stored.info.splits:
        for example in stored.examples(split):
            name = example["filename"].decode()
            assert found.setdefault(name, split) == split
            if check_labels:
                assert stored.info.features["label"].names[example["label"]] == name.split("/")[0]
    return found
