"""rating_sequences on a log shaped like MovieLens-25M, against pandas and a stock builder."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import Bench, Case

EVENTS, USERS, ITEMS = 25_000_000, 160_000, 60_000
BASELINE_FRACTION = 0.01


def write_log(folder: Path, share: float) -> int:
    """Writes that share of the users, each with at least 20 events, ordered as MovieLens is."""
    import polars as pl

    rng = np.random.default_rng(0)
    users = max(round(USERS * share), 2)
    events = users * EVENTS // USERS
    activity = rng.lognormal(0, 1.2, users)
    lengths = 20 + rng.multinomial(events - 20 * users, activity / activity.sum())
    user = np.repeat(np.arange(1, users + 1, dtype=np.int32), lengths)
    popularity = 1 / (np.arange(ITEMS) + 30) ** 1.3
    joined = rng.integers(8e8, 15e8, users + 1)
    columns = {
        "userId": user,
        "movieId": rng.choice(rng.permutation(ITEMS) + 1, events, p=popularity / popularity.sum()),
        "rating": rng.integers(1, 11, events) / 2,
        "timestamp": joined[user] + rng.integers(0, 5e7, events),
    }
    folder.mkdir()
    pl.DataFrame(columns).sort("userId", "movieId").write_csv(folder / "ratings.csv")
    return events


def ours(out: Path, source: Path, options: dict[str, Any]) -> None:
    import tensorflow_datasets as tfds

    from tfds_ingest import RatingSequences

    config = RatingSequences.builder_config_cls(name="bench", **options)
    builder = RatingSequences(data_dir=out, config=config)
    builder.download_and_prepare(download_config=tfds.download.DownloadConfig(manual_dir=source))


def stock(out: Path, source: Path) -> None:
    """The same examples from pandas, with the log read and sorted once for all three splits."""
    import pandas as pd
    import tensorflow_datasets as tfds

    class StockRatings(tfds.core.GeneratorBasedBuilder):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self) -> tfds.core.DatasetInfo:
            features = {
                "user_id": tfds.features.Text(),
                "items": tfds.features.Sequence(np.int64),
                "ratings": tfds.features.Sequence(np.float32),
                "timestamps": tfds.features.Sequence(np.int64),
                "item_len": np.int64,
                "label": np.int64,
                "label_rating": np.float32,
                "label_timestamp": np.int64,
            }
            return tfds.core.DatasetInfo(
                builder=self, features=tfds.features.FeaturesDict(features)
            )

        def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
            log = pd.read_csv(source / "ratings.csv", dtype={"rating": np.float32})
            log["item"] = pd.factorize(log["movieId"], sort=True)[0] + 1
            log = log.sort_values(["userId", "timestamp"], kind="stable")
            columns = [log[name].to_numpy() for name in ("item", "rating", "timestamp")]
            rows = log.groupby("userId").indices
            from_end = {"train": -3, "validation": -2, "test": -1}
            return {s: self._generate_examples(rows, columns, at) for s, at in from_end.items()}

        def _generate_examples(self, rows: Any, columns: Any, at: int) -> Iterator[Any]:
            for user, positions in rows.items():
                items, ratings, times = (column[positions] for column in columns)
                example = {
                    "user_id": str(user),
                    "items": items[:at],
                    "ratings": ratings[:at],
                    "timestamps": times[:at],
                    "item_len": len(items) + at,
                    "label": items[at],
                    "label_rating": ratings[at],
                    "label_timestamp": times[at],
                }
                yield int(user), example

    StockRatings(data_dir=out).download_and_prepare(
        download_config=tfds.download.DownloadConfig(try_download_gcs=False)
    )


def run(bench: Bench) -> None:
    shares = {"tiny": 0, "small": 0.004, "sample": BASELINE_FRACTION, "tenth": 0.1, "full": 1}
    logs = {name: bench.scratch / name for name in shares}
    events = {name: write_log(logs[name], share * bench.scale) for name, share in shares.items()}

    def our_case(log: str, **options: Any) -> Case:
        return Case(ours, (logs[log], options), (logs["tiny"], options))

    fraction = events["sample"] / events["full"]
    timings = bench.measure(
        {
            "full": our_case("full"),
            "stock": Case(stock, (logs["sample"],), (logs["tiny"],), fraction),
        }
    )
    timings |= bench.measure(
        {"tenth": our_case("tenth"), "prefixes": our_case("small", prefixes=True)}, repeats=1
    )
    bench.compare(
        f"rating_sequences, {events['full']:,} events",
        f"pandas and `Sequence` features, timed on {fraction:.1%} of the users",
        timings["full"],
        timings["stock"],
        "20×",
    )
    for name in ("tenth", "full"):
        timing, count = timings[name], events[name]
        bench.note(
            f"rating_sequences, {count:,} events: {timing.seconds / count * 1e6:.2f} µs and a peak "
            f"of {(timing.peak - timing.idle) / count:.0f} bytes an event above start-up; "
            f"{timing.size_on_disk / 1e6:,.0f} MB on disk."
        )
    timing = timings["prefixes"]
    bench.note(
        f"rating_sequences with `prefixes`, {events['small']:,} events: a peak of "
        f"{(timing.peak - timing.idle) / 1e6:,.0f} MB above start-up for "
        f"{timing.size_on_disk / 1e6:,.0f} MB on disk."
    )
