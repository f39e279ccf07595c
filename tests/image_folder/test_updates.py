"""An update copies the records of unchanged images, and equals a fresh build."""

import os

import pytest

from tests import helpers
from tests.balanced_images.trees import photo
from tests.files import packing
from tfds_ingest import BalancedImages, ImageFolder


def part(folder, name, seeds):
    files = {f"{name}/{seed}.jpg": photo(seed) for seed in seeds}
    return packing.write(folder / f"{name}.tar.gz", packing.packed(".tar.gz", files))


@pytest.mark.parametrize("builder", [ImageFolder, BalancedImages])
def test_an_unchanged_archive_is_not_read(tmp_path, data_dir, builder):
    source = tmp_path / "source"
    unchanged = part(source, "dog", range(5))
    part(source, "fox", range(5, 10))
    helpers.build(builder, source, data_dir)
    part(source, "hen", range(10, 15))
    part(source, "fox", range(15, 20))
    fresh = helpers.build(builder, source, tmp_path / "fresh")
    stat = unchanged.stat()
    unchanged.write_bytes(bytes(stat.st_size))
    os.utime(unchanged, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    updated = helpers.build(builder, source, data_dir, download_config=helpers.UPDATE)
    assert helpers.records(updated) == helpers.records(fresh)
    assert helpers.report(updated) == helpers.report(fresh)


@pytest.mark.parametrize("builder", [ImageFolder, BalancedImages])
def test_another_size_is_encoded_again(tmp_path, data_dir, builder):
    source = tmp_path / "source"
    part(source, "dog", range(5))
    part(source, "fox", range(5, 10))
    helpers.build(builder, source, data_dir, short_side=8)
    updated = helpers.build(builder, source, data_dir, short_side=6, download_config=helpers.UPDATE)
    assert {min(e["image"].shape[:2]) for e in helpers.read(updated, "train")} == {6}
