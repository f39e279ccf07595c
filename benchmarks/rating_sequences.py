"""rating_sequences against a plain Polars script, and its memory on a log with long ids.

The second takes many minutes and tens of gigabytes of disk, so it has a command of its own:

    python -m benchmarks.rating_sequences FOLDER [SCALE]
"""

import shutil
import sys
from pathlib import Path

from benchmarks.harness import Bench, Case, command, folder_bytes, megabytes

EVENTS, MANY_EVENTS = 10_000_000, 100_000_000
# Events for each user: about as in MovieLens, and as in a shop's log.
SHAPES = {"long histories": 150, "short histories": 20}
_EVENTS_A_WRITE = 2_000_000


def write_log(folder: Path, events: int, per_user: int, long_ids: bool = False) -> None:
    """Users and items of very unequal activity, in no order, so that 5-core has work to do."""
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(0)
    users, items = max(events // per_user, 2), max(events // 100, 2)
    weights = {"userId": rng.lognormal(0, 1, users), "movieId": (np.arange(items) + 30.0) ** -1.1}
    shares = {name: np.cumsum(own) / own.sum() for name, own in weights.items()}
    ids = {name: pl.Series(rng.permutation(len(own)) + 1) for name, own in weights.items()}
    if long_ids:  # As in Amazon's reviews of 2023.
        alphabet = np.frombuffer(b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", np.uint8)
        for name, own in weights.items():
            letters = alphabet[rng.integers(0, 32, (len(own), 28), np.uint8)]
            ids[name] = pl.Series(letters.view("S28").ravel()).cast(pl.String)
    folder.mkdir()
    with (folder / "ratings.csv").open("wb") as file:
        for start in range(0, events, _EVENTS_A_WRITE):
            count = min(_EVENTS_A_WRITE, events - start)
            picks = {n: np.searchsorted(shares[n], np.sort(rng.random(count))) for n in ids}
            columns = {n: ids[n].gather(rng.permutation(picks[n])) for n in ids}
            columns["rating"] = rng.integers(1, 11, count) / 2
            columns["timestamp"] = rng.integers(10**9, 17 * 10**8, count)
            pl.DataFrame(columns).write_csv(file, include_header=not start)


def ours(out: Path, source: Path) -> None:
    five_core = ["--name", "core", "--min-user-events", "5", "--min-item-events", "5"]
    split = ["--split-by", "leave_one_out"]
    command("build", "rating_sequences", source, "--data-dir", out, *five_core, *split)


def plain_polars(out: Path, source: Path) -> None:
    """The same examples, with the same columns, as one Parquet file for each split."""
    import polars as pl

    log = pl.read_csv(source / "ratings.csv", schema_overrides={"rating": pl.Float32})
    while True:
        kept = log.filter(pl.len().over("userId") >= 5, pl.len().over("movieId") >= 5)
        if len(kept) == len(log):
            break
        log = kept
    ids = log["movieId"].unique().sort()
    ids.to_frame().write_parquet(out / "item_ids.parquet")
    users = (
        log.with_columns(pl.col("movieId").replace_strict(ids, range(1, len(ids) + 1)))
        .sort("userId", "timestamp", maintain_order=True)
        .group_by("userId", maintain_order=True)
        .agg(items="movieId", ratings="rating", timestamps="timestamp")
    )
    labels = {"items": "label", "ratings": "label_rating", "timestamps": "label_timestamp"}
    for split, from_end in {"train": 3, "validation": 2, "test": 1}.items():
        length = pl.col("items").list.len() - from_end
        users.select(
            pl.col(*labels).list.head(length),
            user_id=pl.col("userId").cast(pl.String),
            item_len=length,
            **{label: pl.col(name).list.get(-from_end) for name, label in labels.items()},
        ).write_parquet(out / f"{split}.parquet")


def run(bench: Bench) -> None:
    events = round(EVENTS * bench.scale)
    for shape, per_user in SHAPES.items():
        source = bench.scratch / "log"
        write_log(source, events, per_user)
        cases = {
            "ours": Case(ours, (source,), watch_disk=True),
            "Polars": Case(plain_polars, (source,)),
        }
        timings = bench.measure(cases)
        work = (
            f"{events:,} ratings of {events // per_user:,} users to 5-core leave-one-out, {shape}"
        )
        bench.compare(work, "Plain Polars to Parquet", *timings.values())
        bench.note(f"For {shape}, the disk peaks at {megabytes(timings['ours'].peak_disk)}.")
        shutil.rmtree(source)


def run_large(bench: Bench) -> None:
    events, source = round(MANY_EVENTS * bench.scale), bench.scratch / "log"
    write_log(source, events, SHAPES["short histories"], long_ids=True)
    timing = bench.measure({"ours": Case(ours, (source,), watch_disk=True)}, repeats=1)["ours"]
    bench.note(
        f"{events:,} ratings with ids of 28 characters, from {megabytes(folder_bytes(source))} of "
        f"CSV: {timing}, and {megabytes(timing.peak_disk)} of disk at most."
    )
    shutil.rmtree(source)
    shutil.rmtree(bench.scratch / "out")


if __name__ == "__main__":
    large = Bench(Path(sys.argv[1]), scale=float(sys.argv[2]) if sys.argv[2:] else 1)
    # The process that is timed must be able to import its function, which `__main__` is not.
    from benchmarks import rating_sequences

    large.scratch.mkdir(parents=True, exist_ok=True)
    rating_sequences.run_large(large)
    print(*large.facts)
