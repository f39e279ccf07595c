"""What only a build shows: the frames of a span, the digits of a number, and class numbers."""

import io
import sys
import zipfile

import numpy as np
import pytest
from PIL import Image

from tests import helpers
from tests.labels.sources import advice, images, meta, pack, placed, spans, videos
from tests.sources import write
from tests.video_folder import clips
from tfds_ingest import Dataset, ImageFolder, IngestError, VideoFolder


def jpeg(level):
    Image.new("RGB", (16, 16), (level,) * 3).save(buffer := io.BytesIO(), "JPEG")
    return buffer.getvalue()


def examples(built, split="train"):
    data = Dataset(f"{built.name}/{built.builder_config.name}", split, data_dir=built.data_dir_root)
    return sorted((data[i] for i in range(len(data))), key=lambda example: example["filename"])


def levels(example):
    return [round(float(np.mean(frame))) for frame in example["video"]]


def test_epic_kitchens_as_frames_stores_start_frame_to_stop_frame(tmp_path):
    rates, files = {"P01_101": 50, "P01_11": 60}, {}
    table = "narration_id,video_id,start_timestamp,stop_timestamp,start_frame,stop_frame,verb_class"
    for video, rate in rates.items():
        frames = {f"./frame_{n:010}.jpg": jpeg(n + rate) for n in range(1, 31)}
        files[f"P01/rgb_frames/{video}.tar"] = pack(frames)
        table += f"\n{video}_1,{video},00:00:00.31,00:00:00.47,19,28,0"
    source = write(tmp_path / "s", "", files | {"EPIC_100_train.csv": table})
    found = examples(helpers.build(VideoFolder, source, tmp_path / "d"))
    for example, rate in zip(found, rates.values(), strict=True):
        assert levels(example) == list(range(rate + 19, rate + 29))
        assert example["timestamps"][1] == pytest.approx(1 / rate)


def test_charades_as_frames_has_24_a_second(tmp_path):
    frames = {f"Charades_v1_rgb/AB/AB-{n:06}.jpg": jpeg(n) for n in range(1, 49)}
    files = {
        "Charades_v1_rgb.tar": pack(frames),
        "Charades_v1_train.csv": "id,actions\nAB,c001 0 1",
    }
    (example,) = examples(
        helpers.build(VideoFolder, write(tmp_path / "s", "", files), tmp_path / "d")
    )
    assert (example["num_frames"], example["end"]) == (48, 2)


def test_spans_that_mostly_overrun_stop_and_span_unit_settles_them(tmp_path):
    clips.write_video(tmp_path / "a.mp4", clips.counting(20), rate=10)
    with pytest.raises(IngestError, match=r"train\.csv:2 runs to 12 s.*lasts 2\.00 s") as raised:
        videos(tmp_path, "", {"train.csv": "video,start,end,label\na.mp4,5,12,x\n"})
    found = [spans(videos(tmp_path, **options))[0][3:] for options in advice(raised.value)]
    assert found == [(0.5, 1.2), (0.005, 0.012), (5, 12), (0, None)]
    assert videos(tmp_path, "", {"train.csv": "video,start,end,label\na.mp4,1,2.5,x\n"}).work


def test_columns_of_frame_numbers_stop_and_span_unit_settles_them(tmp_path):
    table = {"train.csv": "video,StartFrame,EndFrame,label\nf,5,10,x\n"}
    with pytest.raises(IngestError, match="numbers of frames") as raised:
        videos(tmp_path, [f"f/{n}.jpg" for n in range(20)], table)
    assert spans(videos(tmp_path, **advice(raised.value)[0])) == [("f", "train", "x", 0.2, 0.4)]


def test_a_number_under_meta_keeps_every_digit(tmp_path):
    table = (
        "file,label,taken,weight,delta,track\n"
        'a.jpg,x,1700000001.5,0.1,-16777217,"[48.8583701, 2]"\n'
        "b.jpg,y,1700000031.5,2.5,,[]\n"
    )
    source = write(tmp_path / "s", "", {"a.jpg": jpeg(0), "b.jpg": jpeg(99), "train.csv": table})
    built = helpers.build(ImageFolder, source, tmp_path / "d", name="digits")
    stock = sorted(helpers.read(built, "train"), key=lambda example: example["filename"])
    for a, b in (examples(built), stock):
        assert (a["meta"]["taken"], b["meta"]["taken"]) == (1700000001.5, 1700000031.5)
        assert (a["meta"]["delta"], list(a["meta"]["track"])) == (-16777217, [48.8583701, 2])
        assert np.isnan(b["meta"]["delta"])
    assert built.info.features["meta"]["weight"].np_dtype == np.float32


def test_a_class_that_is_spelled_anew_keeps_its_number_in_an_update(tmp_path):
    source = write(tmp_path / "s", "", {"ant/a.jpg": jpeg(0), "cat/b.jpg": jpeg(99)})
    helpers.build(ImageFolder, source, tmp_path / "d")
    (source / "cat").rename(source / "Cat")
    built = helpers.build(ImageFolder, source, tmp_path / "d", download_config=helpers.UPDATE)
    assert built.info.features["label"].names == ["ant", "Cat"]


def workbook(sheets):
    """The least that makes an xlsx file."""
    space = "http://schemas.openxmlformats.org"
    relation = f"{space}/officeDocument/2006/relationships"
    entries, links, files = "", "", {}
    for number, (name, rows) in enumerate(sheets.items(), 1):
        entries += f'<sheet name="{name}" sheetId="{number}" r:id="r{number}"/>'
        links += f'<Relationship Id="r{number}" Type="{relation}/worksheet" '
        links += f'Target="worksheets/{number}.xml"/>'
        cells = (
            "".join(f'<c t="inlineStr"><is><t>{c}</t></is></c>' for c in row.split(","))
            for row in rows
        )
        body = "".join(f"<row>{row}</row>" for row in cells)
        files[f"xl/worksheets/{number}.xml"] = (
            f"<worksheet><sheetData>{body}</sheetData></worksheet>"
        )
    files["xl/workbook.xml"] = (
        f'<workbook xmlns:r="{relation}"><sheets>{entries}</sheets></workbook>'
    )
    files["xl/_rels/workbook.xml.rels"] = f"<Relationships>{links}</Relationships>"
    main = f'<Relationship Id="r" Type="{relation}/officeDocument" Target="xl/workbook.xml"/>'
    files["_rels/.rels"] = f"<Relationships>{main}</Relationships>"
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, contents in files.items():
            archive.writestr(name, contents)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("names", "splits"),
    [(("Train", "Test data"), ("train", "test")), (("Sheet1", "Sheet2"), ("train", "train"))],
)
def test_each_sheet_of_a_workbook_is_a_table(tmp_path, names, splits):
    sheets = {
        "About": ["Photos of March"],
        names[0]: ["file,label,n", "a.jpg,cat,1", "Total,,1"],
        names[1]: ["A title", "label,file,n", "dog,b.jpg,2"],
    }
    plan = images(tmp_path, "a.jpg b.jpg", {"pets.xlsx": workbook(sheets)})
    assert placed(plan) == {"a.jpg": (splits[0], "cat"), "b.jpg": (splits[1], "dog")}
    assert (meta(plan)["b.jpg"], plan.bad, plan.ignored) == ({"n": 2}, [], 0)


def test_a_plan_opens_a_table_once_to_sign_it_and_once_to_read_it(tmp_path):
    write(tmp_path, "a.mp4 b.mp4", {"train.csv": "clip;kind\na;cat\nb;dog\n"})
    opened, table = [], str(tmp_path / "train.csv")
    sys.addaudithook(lambda event, args: event == "open" and args[0] == table and opened.append(1))
    assert videos(tmp_path).classes == ["cat", "dog"]
    assert 1 <= len(opened) <= 2
