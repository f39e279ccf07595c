"""Writes small logs, and reads what a plan makes of them without running a build."""

import collections
import io
import json
import re
import tempfile
import types
import weakref

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from etils import epath
from tensorflow_datasets.proto import tf_example_pb2

from tfds_ingest import IngestError, RatingSequences
from tfds_ingest.core.api.source import Services, Source
from tfds_ingest.files.scan import Rules
from tfds_ingest.rating_sequences.encode import encode_chunk

HEADER = ("user", "item", "rating", "timestamp")


def write(folder, rows, name="log.csv", header=HEADER, delimiter=","):
    lines = [delimiter.join(map(str, row)) + "\n" for row in [*([header] if header else []), *rows]]
    (folder / name).write_text("".join(lines), encoding="utf-8")
    return folder


def make_plan(folder, previous=None, **options):
    """The builder's own plan. Its constructor is skipped, as it costs more than a small plan.

    `previous` is the plan of the dataset that is updated.
    """
    builder = types.SimpleNamespace(builder_config=RatingSequences.builder_config_cls(**options))
    scratch = tempfile.TemporaryDirectory()
    source = Source(
        folder,
        Rules(lambda name: RatingSequences.accepts(builder, name)),
        Services(
            scratch=epath.Path(scratch.name),
            previous=(previous.attachments if previous else {}).get,
        ),
    )
    try:
        plan = source.planned_by(lambda source: RatingSequences.plan(builder, source))
    except BaseException:
        scratch.cleanup()
        raise
    weakref.finalize(plan, scratch.cleanup)
    return plan


def examples_of(plan):
    """The examples of each split in the order of their keys, as protobuf reads the records."""
    splits = collections.defaultdict(dict)
    for work in plan.work:
        for key, record in encode_chunk(work, None):
            assert key not in splits[work.split]
            splits[work.split][key] = _values(record)
    return {split: [by_key[key] for key in sorted(by_key)] for split, by_key in splits.items()}


def _values(record):
    message = tf_example_pb2.Example.FromString(record)
    assert message.SerializeToString(deterministic=True) == record
    values = {}
    for name, feature in message.features.feature.items():
        [values[name]] = getattr(feature, feature.WhichOneof("kind")).value
    values["user_id"] = values["user_id"].decode()
    for name, value in values.items():
        if isinstance(value, bytes):
            is_float = len(value) == 4 * values["item_len"]
            values[name] = np.frombuffer(value, np.float32 if is_float else np.int64).tolist()
    return values


def advice(message):
    """The options that a message says to set, in its order. Those joined by "and" go together."""
    found = []
    for match in re.finditer(r"(set|and) `(\w+)` to ", str(message)):
        options = {match[2]: json.JSONDecoder().raw_decode(str(message), match.end())[0]}
        found.append((found.pop() if match[1] == "and" else {}) | options)
    return found


def stop(folder, match=None, **options):
    """The advice of a plan that must stop."""
    with pytest.raises(IngestError, match=match) as error:
        make_plan(folder, **options)
    return advice(error.value)


def save(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def parquet(options=None, **columns):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file, **options or {})
    return file.getvalue()


def read_events(folder, **options):
    """Each (user, original item, rating, time) of the users with two or more, and the plan."""
    plan = make_plan(folder, split_by="none", **options)
    ids = json.loads(plan.attachments["item_ids.json"])
    events = []
    for e in examples_of(plan)["train"]:
        history = zip(e["items"], e["ratings"], e["timestamps"], strict=True)
        steps = [*history, (e["label"], e["label_rating"], e["label_timestamp"])]
        events += [(e["user_id"], ids[item], rating, time) for item, rating, time in steps]
    return events, plan
