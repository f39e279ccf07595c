"""A doubt stops the plan with its evidence, and each piece of advice gives the right dataset."""

import re

import pytest

from tests.labels.sources import advice, images, label_of, videos
from tfds_ingest import IngestError

AB = "a.jpg b.jpg"
PETS = "cat/a.jpg dog/b.jpg"


def train(rows, header="file,label"):
    return {"train.csv": "\n".join([header, *rows.split(" ")])}


# The media, the tables, the evidence, and the dataset that each piece of advice gives in turn.
CASES = {
    "a split folder of an unknown name": (
        ["Training Set/cat/a.jpg", "Training Set/dog/b.jpg", "Holdout Set/cat/c.jpg"],
        {},
        "Holdout Set/, Training Set/",
        ["a cat, b dog, c test cat", "a Training Set, b Training Set, c Holdout Set"],
    ),
    "the same for videos, beside two known splits": (
        "train/cat/a.mp4 train/dog/b.mp4 test/cat/c.mp4 extra/cat/d.mp4",
        {},
        "extra/",
        ["a cat, b dog, c test cat, d validation cat"],
    ),
    "folders that hold the same folders": (
        "north/cat/a.jpg north/dog/b.jpg south/cat/c.jpg south/dog/d.jpg",
        {},
        "north/, south/",
        ["a cat, b dog, c test cat, d test dog", "a north, b north, c south, d south"],
    ),
    "two splits beside a class": (
        "train/a.jpg test/b.jpg car/c.jpg",
        {},
        "car/, test/, train/",
        [None, "a train, b test, c car"],
    ),
    "a table against the folders": (
        PETS,
        {"labels.csv": "file,label\ncat/a.jpg,dog\ndog/b.jpg,cat"},
        r"labels\.csv:2 labels cat/a\.jpg `dog`",
        ["a dog, b cat", "a cat, b dog"],
    ),
    "a table of other classes than the folders": (
        f"{PETS} cat/c.jpg",
        {"metadata.csv": "file_name,breed\na.jpg,manx\nb.jpg,pug\nc.jpg,korat"},
        "3 row",
        ["a manx, b pug, c korat", "a cat, b dog, c cat"],
    ),
    "a table of any name that disagrees with the folders, and has the splits": (
        PETS,
        {"shots.csv": "file,label,split\na.jpg,dog,train\nb.jpg,dog,test"},
        r"shots\.csv:2",
        ["a dog, b test dog", "a cat, b dog"],
    ),
    "a series of folders beside lists of names and a table of labels": (
        "cam_a/a.jpg cam_b/b.jpg",
        {"train.txt": "a", "val.txt": "b", "shots.csv": "file,label\na,x\nb,x"},
        "cam_a, cam_b",
        ["a x, b validation x", "a cam_a, b validation cam_b"],
    ),
    "a series of folders beside columns of 0 and 1": (
        "day1/a.jpg day1/b.jpg day2/c.jpg",
        train("a,1,0 b,0,1 c,0,1", "file,rust,dent"),
        "day1, day2",
        ["a rust, b dent, c dent", "a day1, b day1, c day2"],
    ),
    "a table of labels against the folders, in columns of 0 and 1": (
        PETS,
        {"labels.csv": "file,cat,dog\ncat/a.jpg,0,1\ndog/b.jpg,0,1"},
        r"`cat\+dog`",
        ["a dog, b dog", "a cat, b dog"],
    ),
    "a table of labels against the folders, in a column of any name": (
        PETS,
        {"labels.csv": "file,corrected\ncat/a.jpg,dog\ndog/b.jpg,dog"},
        "`corrected`",
        ["a dog, b dog", "a cat, b dog"],
    ),
    "sidecars against the folders": (
        PETS,
        {"cat/a.cls": "dog", "dog/b.cls": "dog"},
        "sidecars of cat/a.jpg",
        ["a dog, b dog", "a cat, b dog"],
    ),
    "spans beside class folders": (
        "x/a.mp4 y/b.mp4",
        {"cuts.csv": "video,start,end\na,1,2"},
        r"cuts\.csv:2",
        ["a x", "a x, b y"],
    ),
    "two named tables": (
        AB,
        train("a,cat b,dog") | {"train_v2.csv": "file,label\na,cat\nb,eel"},
        r"train\.csv:3 \(train, label dog\) and train_v2\.csv:3 \(train, label eel\)",
        ["a cat, b dog"],
    ),
    "two other tables": (
        AB,
        {"new.csv": "id,label\na,cat\nb,dog", "old.csv": "id,label\na,x\nb,y"},
        r"new\.csv:2.*old\.csv:2",
        ["a cat, b dog"],
    ),
    "the lists of two folds": (
        PETS,
        {"train1.txt": "a", "test1.txt": "b", "train2.txt": "a\nb"},
        r"train1\.txt:1.*train2\.txt:1",
        ["a cat, b test dog"],
    ),
    "a table of an unknown split": (
        AB,
        train("a,cat") | {"eval.csv": "file,label\nb,dog"},
        r"eval\.csv names no split",
        ["a cat, b validation dog"],
    ),
    "a partition by numbers": (
        f"{AB} c.jpg",
        {"labels.csv": "id,label\na,x\nb,x\nc,x", "partition.csv": "id,partition\na,0\nb,1\nc,2"},
        "`partition`",
        ["a x, b validation x, c test x", "a x, b x, c x"],
    ),
    "plurals in one split": (
        "train/cat/a.jpg train/dog/b.jpg val/cats/c.jpg",
        {},
        "only validation has cats",
        ["a cat, b dog, c validation cats"],
    ),
    "numbers in one split": (AB, train("a,cat") | {"val.csv": "id,label\nb,0"}, "has 0", []),
    "labels of -1 and 1": (AB, train("a,1 b,-1"), "-1 and 1", ["a 1, b None", "a 1", "a 1, b -1"]),
    "percentages": (AB, train("a,7.5% b,15.0%"), "7.5%", ["a 7.5, b 15.0"]),
    "numbers for captions": (AB, {"a.txt": "0", "b.txt": "1"}, "`caption`", ["a 0, b 1"]),
    "tags that never stand alone": (
        f"{AB} c.jpg d.jpg",
        {"train.csv": "id,tags\na,clear\nb,clear wood\nc,haze wood\nd,wood clear sea"},
        "several in one",
        ["a ['clear'], b ['clear', 'wood'], c ['haze', 'wood'], d ['wood', 'clear', 'sea']"],
    ),
    "labels joined by a plus": (
        f"{AB} c.jpg",
        train("a,cat b,dog c,cat+dog"),
        "several in one",
        ["a ['cat'], b ['dog'], c ['cat', 'dog']"],
    ),
    "two lists": (
        "a.mp4",
        {"val.txt": "a.mp4 x", "validation.txt": "a.mp4 y"},
        r"val\.txt, validation\.txt",
        ["a validation x"],
    ),
    "two published datasets": (
        "a.avi",
        {"wave_test_split1.txt": "a.avi 1", "Charades_v1_train.csv": "id,actions\na,"},
        "hmdb51.*charades",
        ["a wave"],
    ),
    "a table of some media": (
        f"{AB} c.jpg",
        train("a,cat b,dog"),
        r"1 of 3 images .* c\.jpg",
        ["a cat, b dog", "a cat, b dog, c None", "a cat, b dog"],
    ),
    "images beside class folders": (
        "train/cat/a.jpg train/dog/b.jpg train/c.jpg",
        {},
        r"train/c\.jpg",
        ["a cat, b dog, c None", "a cat, b dog"],
    ),
    "an empty label": (AB, train("a,cat b,"), r"train\.csv:3", ["a cat, b None", "a cat"]),
    "a label of -1": (AB, train("a,0 b,-1"), r"train\.csv:3", ["a 0, b None", "a 0"]),
    "a label of NaN": (AB, train("a,cat b,NaN"), r"train\.csv:3", ["a cat, b None", "a cat"]),
    "a missing sidecar": (AB, {"a.cls": "0"}, r"b\.jpg", ["a 0, b None", "a 0"]),
    "a flat validation folder": (
        "train/cat/a.mp4 train/dog/b.mp4 val/c.mp4 test/d.mp4",
        {},
        r"1 video\(s\) of validation",
        ["a cat, b dog, c validation None, d test None", "a cat, b dog, d test None"],
    ),
    "no known label": (
        AB,
        train("a,nv,40 b,mel,41", "image_id,dx,age"),
        r"`dx` \(nv, mel\)",
        ["a nv, b mel", "a None, b None"],
    ),
    "a subject that may be the label": (
        AB,
        train("a,ann b,bob", "file,subject"),
        "`subject`",
        ["a ann, b bob", "a None, b None"],
    ),
    "columns of 0 and 1 beside another": (
        AB,
        train("a,f,1,0 b,m,0,1", "file,sex,rust,dent"),
        "`sex`",
        ["a f, b m", "a rust, b dent", "a None, b None"],
    ),
    "JSON that is no table": (
        AB,
        {"labels.json": '[Labels]\n[{"file": "a.jpg", "label": 1},\n{"file": "b.jpg"}]'},
        r"No row of labels\.json can be read",
        ["a None, b None"],
    ),
    "only a table named as predictions are": (
        AB,
        {"price_prediction.csv": "id,label\na,low\nb,high"},
        "price_prediction",
        ["a low, b high", "a None, b None"],
    ),
    "JSON of another shape": (
        AB,
        {"pets.json": {"data": {"cats": ["a.jpg"], "dogs": ["b.jpg"]}}},
        r"pets\.json",
        ["a None, b None"],
    ),
    "only a header": (AB, {"labels.csv": "file_name,label\n"}, "no rows", ["a None, b None"]),
    "only a header of other words": (AB, train("", "file,rust,dent"), "no rows", []),
    "an empty file": (AB, {"metadata.jsonl": ""}, "no rows", ["a None, b None"]),
    "an empty column of labels": (AB, train("a, b,"), "has no label", ["a None, b None"]),
    "a table that names nothing": (
        "001.jpg 002.jpg",
        {"t.csv": "id,label\n1,cat\n2,dog"},
        r"001\.jpg.*`id` \(1\)",
        ["001 None, 002 None"],
    ),
    "a split's table that names nothing": (
        AB,
        train("a,cat b,dog") | {"val.csv": "file,label\nc,cat"},
        r"No column of val\.csv",
        ["a cat, b dog"],
    ),
    "names that may count from 1": (
        AB,
        train("a,1 b,2") | {"classes.txt": "cat\ndog\nfox"},
        "from 1 to 2",
        ["a cat, b dog", "a dog, b fox"],
    ),
    "as many names as the highest label": (
        AB,
        train("a,1 b,2") | {"classes.txt": "cat\ndog"},
        "2 names",
        ["a cat, b dog"],
    ),
    "several labels in a cell": (
        AB,
        train("a,cat|dog b,dog"),
        r"`cat\|dog` \(train\.csv:2\)",
        ["a ['cat', 'dog'], b ['dog']", "a cat|dog, b dog"],
    ),
    "several labels in rows": (
        AB,
        train("a,cat a,dog b,dog"),
        r"train\.csv:3",
        ["a ['cat', 'dog'], b ['dog']", "a cat, b dog"],
    ),
    "fractions": (AB, train("a,1.25 b,2.5"), r"`1\.25`", ["a 1.25, b 2.5", "a 1.25, b 2.5"]),
    "years": (AB, train("a,1999 b,2024"), "2,025", ["a 1999.0, b 2024.0", "a 1999, b 2024"]),
    "short labels that differ in case": (AB, train("a,Aa b,aa"), "`Aa`.*`aa`", ["a Aa, b aa"]),
    "two columns of paths": (
        AB,
        train("a,b,cat b,a,dog", "left,right,label"),
        r"`left` \(a, b\), `right` \(b, a\)",
        ["a cat, b dog"],
    ),
    "two columns of labels": (
        AB,
        train("a,cat,pet b,dog,pet", "id,class,category"),
        r"`class` \(cat, dog\), `category`",
        ["a cat, b dog"],
    ),
    "a list with more columns": (
        AB,
        {"t.txt": "a.jpg\t0\tcat\nb.jpg\t0\tdog"},
        r"t\.txt:1: cannot tell",
        [None, "a cat, b dog"],
    ),
    "a flag that may be the split": (
        AB,
        train("a,cat,0 b,dog,1", "file,label,valid"),
        "`valid`",
        ["a cat, b validation dog", "a cat, b dog"],
    ),
    "a sheet of another encoding": (
        AB,
        {"train.csv": "file,label\na,猫\nb,犬".encode("shift_jis")},
        r"train\.csv is not utf-8.*`encoding`",
        [],
    ),
}


def plan_of(root, media, tables=None, **options):
    is_video = re.search(r"\.(mp4|avi)", str(media))
    return (videos if is_video else images)(root, media, tables, **options)


def described(plan):
    """Each medium's stem, its split unless that is train, and its label."""
    rows = []
    for work in plan.work:
        stem = work.name.rpartition("/")[2].partition(".")[0]
        rows.append(f"{stem} {f'{work.split} ' * (work.split != 'train')}{label_of(plan, work)}")
    return ", ".join(sorted(rows))


@pytest.mark.parametrize("case", CASES)
def test_a_doubt_stops_with_its_evidence_and_its_advice_settles_it(tmp_path, case):
    media, tables, evidence, datasets = CASES[case]
    with pytest.raises(IngestError, match=evidence) as raised:
        plan_of(tmp_path, media, tables)
    assert "must be settled first" not in str(raised.value)
    offered = advice(raised.value)
    assert len(offered) >= len(datasets)
    for options, expected in zip(offered, datasets, strict=False):
        if expected:
            assert described(plan_of(tmp_path, media, **options)) == expected


@pytest.mark.parametrize("name", ["train.csv", "data.csv", "classes.txt", "a.txt"])
def test_encoding_reaches_tables_class_names_and_sidecars(tmp_path, name):
    contents = {"classes.txt": "猫", "a.txt": "猫"}.get(name, "file,label\na,猫")
    tables = ({} if name.endswith(".csv") else train("a,0")) | {name: contents.encode("shift_jis")}
    with pytest.raises(IngestError, match="`encoding`"):
        images(tmp_path, "a.jpg", tables)
    plan = images(tmp_path, encoding="shift_jis")
    assert "猫" in [*plan.classes, *(plan.work[0].fields or {}).get("meta", {}).values()]


def test_a_chosen_table_beside_train_must_say_its_split(tmp_path):
    tables = train("a,cat") | {"holdout.csv": "file,label\nb,dog"}
    with pytest.raises(IngestError, match=r"holdout\.csv names no split") as raised:
        images(tmp_path, AB, tables, annotations="*.csv")
    assert described(images(tmp_path, **advice(raised.value)[0])) == "a cat, b validation dog"


def test_two_columns_of_measurements_are_a_doubt(tmp_path):
    with pytest.raises(IngestError, match=r"`score` .*`age`") as raised:
        images(tmp_path, AB, train("a,0.5,30 b,0.7,41", "file,score,age"), label_type="number")
    plan = images(tmp_path, label_type="number", **advice(raised.value)[0])
    assert described(plan) == "a 0.5, b 0.7"


def test_times_of_unknown_columns_are_not_passed_over(tmp_path):
    table = train("a,x,1,2", "video,label,rally_start,rally_end")
    with pytest.raises(IngestError, match="rally_start, rally_end") as raised:
        videos(tmp_path, "a.mp4", table)
    windows = [videos(tmp_path, **own).work[0].args.window[:2] for own in advice(raised.value)]
    assert windows == [(1, 2), (0, None)]


@pytest.mark.parametrize(
    ("labelled", "grouped", "header"),
    [
        ("train.csv", "who.csv", "patient_id"),
        ("train.csv", "extra_metadata.csv", "video_id"),
        ("data.csv", "who.csv", "StudyInstanceUID"),
    ],
)
def test_a_table_of_groups_counts_where_a_ratio_divides_the_source(
    tmp_path, labelled, grouped, header
):
    names = [f"i{n}.jpg" for n in range(20)]
    groups = "".join(f"{name},{'pP'[n % 2]}{n // 4}\n" for n, name in enumerate(names))
    labels = "".join(f"{name},x\n" for name in names)
    tables = {labelled: f"file,label\n{labels}", grouped: f"file,{header}\n{groups}"}
    plan = images(tmp_path, names, tables, val_ratio=0.4)
    assert len({(int(work.name[1:-4]) // 4, work.split) for work in plan.work}) == 5


def test_one_message_has_all_doubts_and_all_its_advice_settles_them(tmp_path):
    tables = train("a,cat|dog,0 b,dog,1", "file,label,valid")
    with pytest.raises(IngestError, match=r"^3 things") as raised:
        images(tmp_path, f"{AB} c.jpg", tables)
    options = {}
    for line in str(raised.value).splitlines()[1:]:
        options |= advice(line)[0]
    assert described(images(tmp_path, **options)) == "a ['cat', 'dog'], b validation ['dog']"


ORDINARY = {
    "a competition's only other column": (AB, train("a,0 b,1", "image,level"), "a 0, b 1"),
    "a competition's test beside its training images": (
        f"{AB} c.jpg",
        train("a,0 b,1") | {"sample_submission.csv": "file,label\nc,0"},
        "a 0, b 1",
    ),
    "a test table without labels": (
        f"{AB} c.jpg",
        train("a,0 b,1") | {"test.csv": "file\nc"},
        "a 0, b 1, c test None",
    ),
    "a test table with one of train's other columns": (
        f"{AB} c.jpg",
        train("a,arm,0 b,leg,1", "file,site,target") | {"test.csv": "file,site\nc,arm"},
        "a 0, b 1, c test None",
    ),
    "a copy of the table with folds": (
        AB,
        train("a,0 b,1") | {"train_folds.csv": "file,label,fold\na,0,0\nb,1,1"},
        "a 0, b 1",
    ),
    "captions and other metadata": (
        AB,
        {
            "metadata.jsonl": "\n".join(
                f'{{"file_name":"{n}.jpg","text":"Hi","mood":"{n}"}}' for n in "ab"
            )
        },
        "a None, b None",
    ),
    "captions beside an oddly named table": (
        AB,
        {"a.txt": "A cat", "b.txt": "A dog", "pets.csv": "file,label\na,cat\nb,dog"},
        "a cat, b dog",
    ),
    "a table of images in numbered parts": (
        "HAM_images_part_1/a.jpg HAM_images_part_2/b.jpg",
        {"info.csv": "image_id,label\na,nv\nb,nv"},
        "a nv, b nv",
    ),
    "a list of images in numbered parts": (
        "part_0/a.jpg part_1/b.jpg",
        {"train.txt": "part_0/a.jpg\npart_1/b.jpg"},
        "a None, b None",
    ),
    "numbered class folders, and metadata with one other column": (
        "grade_1/a.jpg grade_2/b.jpg",
        {"metadata.csv": "file_name,hospital\na.jpg,york\nb.jpg,leeds"},
        "a grade_1, b grade_2",
    ),
    "a column that repeats the class folders": (
        PETS,
        {"metadata.csv": "file_name,folder\na.jpg,cat\nb.jpg,dog"},
        "a cat, b dog",
    ),
    "a table of labels that agrees with the folders, in a column of any name": (
        PETS,
        {"labels.csv": "file,animal,age\na.jpg,cat,3\nb.jpg,dog,3"},
        "a cat, b dog",
    ),
    "columns of 0 and 1 that agree with the folders": (
        PETS,
        {"labels.csv": "file,cat,dog,blurry\na.jpg,1,0,1\nb.jpg,0,1,0"},
        "a cat, b dog",
    ),
    "a caption that trails off": (PETS, {"cat/a.txt": "a cat . . . ."}, "a cat, b dog"),
    "a doubled folder of images": ("images/images/a.jpg", {}, "a None"),
    "a split column for the images of train/, beside a competition's test/": (
        "train/a.jpg train/b.jpg test/c.jpg",
        {"data.csv": "id,label,split\na,x,train\nb,y,val"},
        "a x, b validation y, c test None",
    ),
    "Hugging Face's metadata without a label": (
        f"{AB} c.jpg d.jpg",
        {"metadata.csv": "file_name,artist,year\na.jpg,x,1\nb.jpg,x,2\nc.jpg,y,3\nd.jpg,y,4"},
        "a None, b None, c None, d None",
    ),
    "a class of 0 and 1 with the name of a label column": (
        AB,
        train("a,1,0,0 b,0,1,0", "file,action,horror,comedy"),
        "a action, b horror",
    ),
    "masks beside the splits": (
        "train/good/a.png test/good/b.png test/crack/c.png ground_truth/crack/c_mask.png",
        {},
        "a good, b test good, c test crack",
    ),
    "a folder for each patient": (
        "p1/a.jpg p1/b.jpg p2/c.jpg",
        train("a,p1,x b,p1,y c,p2,x", "file,patient_id,label"),
        "a x, b y, c x",
    ),
    "frames of videos that are numbered alike in each class": (
        "cat/v1/a.jpg cat/v2/b.jpg dog/v1/c.jpg dog/v2/d.jpg",
        {},
        "a cat, b cat, c dog, d dog",
    ),
}


@pytest.mark.parametrize("case", ORDINARY)
def test_an_ordinary_source_asks_no_question(tmp_path, case):
    media, tables, expected = ORDINARY[case]
    plan = plan_of(tmp_path, media, tables)
    assert (described(plan), plan.bad, plan.warnings) == (expected, [], [])
