import zipfile

import openpyxl
import pytest
from rows_read import read

from pyaan import DataError

pytestmark = pytest.mark.filterwarnings("error::pyaan.PyaanWarning")


def workbook(rows, *merged):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save("data.xlsx")
    return "data.xlsx"


def rewritten(path, old, new):
    with zipfile.ZipFile(path) as source, zipfile.ZipFile("other.xlsx", "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old, new))
    return "other.xlsx"


def test_a_merged_cell_counts_for_each_of_its_rows_and_no_further():
    rows = [["Title"], ["label", "text"], ["x", "a"], [None, "b"], [], [None, "c"], [None, "d"], ["y", "e"]]
    found = read(workbook(rows, "A1:B1", "A3:A6"))
    assert found == [("a", "x"), ("b", "x"), ("c", "x"), ("d", None), ("e", "y")]


def test_a_text_may_be_merged_over_its_labels():
    assert read(workbook([["label", "text"], ["x", "a"], ["y"]], "B2:B3")) == [("a", "x"), ("a", "y")]


def test_a_header_may_be_merged_down():
    rows = [["text", "label"], [], ["a", "x"]]
    assert read(workbook(rows, "A1:A2", "B1:B2")) == [("a", "x")]


def test_escaped_characters_are_read():
    path = rewritten(workbook([["text", "label"], ["HERE", "x"]]), b"HERE", b"a_x000D_b _xD83D__xDE0A_")
    assert read(path) == [("a\rb 😊", "x")]


def test_text_under_a_workbooks_name_is_refused_as_no_workbook(tmp_path):
    (tmp_path / "data.xlsx").write_text("text,label\ngood,yes\n")
    with pytest.raises(DataError, match="not a whole Excel workbook"):
        read(tmp_path / "data.xlsx")


def test_an_opendocument_file_is_refused_by_name():
    with zipfile.ZipFile("data.ods", "w") as archive:
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
    with pytest.raises(DataError, match="OpenDocument"):
        read("data.ods")


def test_strict_open_xml_is_refused_by_name():
    usual = b"http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    strict = b"http://purl.oclc.org/ooxml/officeDocument/relationships"
    with pytest.raises(DataError, match="Strict Open XML"):
        read(rewritten(workbook([["text", "label"]]), usual, strict))
