"""What holds for all builders: any runner, file format and cap gives the same data."""

import shutil
import socket
import subprocess
import sys

import numpy as np
import pytest
import tensorflow_datasets as tfds
from apache_beam.options.pipeline_options import PipelineOptions

from tests import helpers
from tests.core import toy
from tfds_ingest import IngestError
from tfds_ingest.cli.builders import BUILDERS

IN_PROCESSES = [
    "--runner=FnApiRunner",
    "--direct_num_workers=2",
    "--direct_running_mode=multi_processing",
]


def with_a_bad_input(name, root):
    source = shutil.copytree(helpers.DUMMY / name, root / "source")
    if name == "rating_sequences":
        with next(source.rglob("ratings.*")).open("a") as log:
            log.write("1,2,not a rating,3\n")
    elif name != "svhn_semisupervised":  # There a bad file is an error.
        pattern = {
            "video_folder": "1.mp4",
            "balanced_images": "*.jpg",
            "image_folder": "*.jpg",
        }.get(name, "train*.tfrecord")
        victim = min(source.rglob(pattern))
        victim.write_bytes(victim.read_bytes()[:100])
    return source


@pytest.fixture(scope="module", params=[*sorted(BUILDERS), "video_folder h264"])
def build(request, tmp_path_factory):
    """Builds one builder's dummy data in a new folder. `build.local` is the plain build."""
    name, _, storage = request.param.partition(" ")
    source = with_a_bad_input(name, tmp_path_factory.mktemp("dummy"))
    options = {"dev_size": 5} if name == "svhn_semisupervised" else {}
    options |= {"storage": storage} if storage else {}

    def build(data_dir=None, **arguments):
        data_dir = data_dir or tmp_path_factory.mktemp("data")
        cls = BUILDERS[name]
        return helpers.build(cls, source, data_dir, max_bad_fraction=0.6, **options, **arguments)

    build.source, build.local = source, build()
    assert bool(helpers.report(build.local)["bad"]) == (name != "svhn_semisupervised")
    return build


@pytest.fixture(scope="module")
def job_service():
    """Beam's own local server of the job API that Flink and Spark serve."""
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        port = reserved.getsockname()[1]
    module = "apache_beam.runners.portability.local_job_service_main"
    process = subprocess.Popen([sys.executable, "-m", module, "--port", str(port)])

    def is_up():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        toy.wait_until(is_up)
        yield [
            "--runner=PortableRunner",
            f"--job_endpoint=127.0.0.1:{port}",
            "--environment_type=LOOPBACK",
        ]
    finally:
        process.kill()
        process.wait()


def assert_same(builder, expected):
    assert helpers.records(builder) == helpers.records(expected)
    assert helpers.report(builder) == helpers.report(expected)
    assert builder.info.metadata["fingerprint"] == expected.info.metadata["fingerprint"]
    assert not toy.leftovers(builder.data_dir_root)


def test_beam_s_portable_runner_gives_the_local_build(build, job_service):
    assert_same(build(download_config={"beam_options": PipelineOptions(job_service)}), build.local)


@pytest.mark.parametrize("build", ["rating_sequences"], indirect=True)
def test_beam_in_several_processes_gives_the_local_build(build):
    assert_same(build(download_config={"beam_options": PipelineOptions(IN_PROCESSES)}), build.local)


def test_on_beam_a_crash_costs_one_input_and_a_refusal_keeps_its_message(tmp_path):
    source = toy.write(tmp_path / "source", {"a/1.txt": "one two", "a/2.txt": "CRASH"})
    on_beam = {"beam_options": PipelineOptions(["--runner=FnApiRunner"])}
    with pytest.raises(IngestError, match=r"^An example from a/1\.txt"):
        helpers.build(toy.Toy, source, tmp_path, download_config=on_beam, max_example_mb=1e-6)
    builder = helpers.build(toy.Toy, source, tmp_path, download_config=on_beam, max_bad_fraction=1)
    assert "crashed" in helpers.report(builder)["bad"][0]["reason"]
    assert len(helpers.read(builder, "train")) == 2


def test_data_source_gives_the_values_of_load(build):
    builder = build(file_format="array_record")
    assert_same(builder, build.local)
    for split in builder.info.splits:
        source = tfds.data_source(
            f"{builder.name}/test", split=split, data_dir=builder.data_dir_root
        )
        for ours, loaded in zip(source, helpers.read(build.local, split), strict=True):
            assert ours.keys() == loaded.keys()
            for key in ("image", "video") & ours.keys():
                if isinstance(ours[key], bytes):
                    continue  # An MP4, which must be equal.
                assert np.abs(np.array(ours.pop(key), int) - loaded.pop(key)).mean() < 2
            for key, value in ours.items():
                np.testing.assert_array_equal(value, loaded[key])


def test_a_cap_keeps_some_of_the_same_records(build):
    capped, whole = (
        helpers.records(build(download_config={"max_examples_per_split": 2})),
        helpers.records(build.local),
    )
    assert {split: len(capped[split]) for split in capped} == {
        s: min(2, len(whole[s])) for s in whole
    }
    assert all(set(capped[split]) <= set(whole[split]) for split in capped)


def test_an_unchanged_source_is_reused_and_an_edited_one_refused(build, capsys):
    build(build.local.data_dir_root)
    assert "Reusing" in capsys.readouterr().out
    suffixes = (".mp4", ".jpg", ".csv", ".mat", ".tfrecord")
    victim = max(
        p for p in build.source.rglob("*") if p.suffix in suffixes and "movies" not in p.name
    )
    original = victim.read_bytes()
    victim.write_bytes(original + b"\n")
    try:
        with pytest.raises(IngestError, match=rf"(?s)edited: \S*{victim.name}.*tfds-ingest build"):
            build(build.local.data_dir_root)
    finally:
        victim.write_bytes(original)
