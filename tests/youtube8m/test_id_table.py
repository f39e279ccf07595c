"""youtube_ids.csv gives the same ids however it was saved."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tfds_ingest.errors import IngestError
from tfds_ingest.youtube8m.id_table import IdTable

CLEAN = "id,youtube_id\nnXSc,0sf943sWZls\n0012,-1234567890\nnxsc,\n"
ROWS = {"nXSc": "0sf943sWZls", "0012": "-1234567890", "nxsc": ""}


def load(folder, content):
    path = folder / "ids.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return IdTable({"ids.csv": path})


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.strip(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        "Looked up in May\n\n" + CLEAN.replace(",", " ; ").replace("\n", " \n;\n"),
        CLEAN + CLEAN,
        'n,YouTube ID,ID\n1,"0sf943sWZls","nXSc"\n2,-1234567890,0012\n3,,nxsc\n',
    ],
)
def test_ordinary_variants_read_alike(tmp_path, content):
    table = load(tmp_path, content)
    assert table.find([*ROWS]) == [*ROWS.values()]
    assert (len(table), table.malformed) == (3, [])


@pytest.mark.parametrize("row", ["abcd", "abcd,#NAME?", "1.00E+10,", "a,b,c", 'abcd,"0sf9', "é,"])
def test_a_malformed_row_is_named_and_costs_no_other(tmp_path, row):
    table = load(tmp_path, CLEAN.replace("0012", f"{row}\n0012"))
    assert [bad.source for bad in table.malformed] == ["ids.csv:3"]
    assert table.find([*ROWS, "abcd"]) == [*ROWS.values(), None]


def test_a_youtube_id_outweighs_gone_but_not_another_one(tmp_path):
    table = load(tmp_path, CLEAN + "nxsc,AAAAAAAAAAA\nnXSc,\n")
    assert table.find(["nxsc", "nXSc"]) == ["AAAAAAAAAAA", "0sf943sWZls"]
    with pytest.raises(IngestError, match="nXSc has two YouTube ids"):
        load(tmp_path, CLEAN + "nXSc,AAAAAAAAAAA\n")


def test_a_file_that_is_something_else_is_refused(tmp_path):
    with pytest.raises(IngestError, match="no header"):
        load(tmp_path, "nXSc,0sf943sWZls\n")
    with pytest.raises(IngestError, match=r"over 10,000 malformed rows, such as ids\.csv:2"):
        load(tmp_path, "id,youtube_id\n" + "abcd,watch?v=0sf943sWZls\n" * 10_001)


ids = st.text("aA0", min_size=1, max_size=4)


@settings(max_examples=25)
@given(st.dictionaries(ids, st.sampled_from(["", "a" * 11, "B" * 11])), st.lists(ids))
def test_look_ups_agree_with_a_dict(tmp_path_factory, rows, asked):
    lines = "".join(f"{id},{youtube_id}\n" for id, youtube_id in rows.items())
    table = load(tmp_path_factory.getbasetemp(), "id,youtube_id\n" + lines)
    asked = [*asked, *rows]
    assert table.find(asked) == [rows.get(id) for id in asked]
    assert table.has(np.array(asked, "S")).tolist() == [id in rows for id in asked]
