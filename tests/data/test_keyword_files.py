import json
import unicodedata

import openpyxl
import pytest

import pyaan
from pyaan import DataError
from pyaan.data import read_keywords

KEYWORDS = {"food": ["soup", "crème brûlée"], "service": ["waiter"]}
TABLE = "food,soup\nfood,crème brûlée\nservice,waiter\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "content",
    [
        json.dumps(KEYWORDS, ensure_ascii=False, indent=1),
        json.dumps([{"aspect": aspect, "keywords": words} for aspect, words in KEYWORDS.items()]),
        json.dumps({"food": unicodedata.normalize("NFD", "soup, crème brûlée"), "service": "waiter"}),
        TABLE,
        TABLE.replace(",", "\t").replace("\n", "\r"),
        "My keywords\n\n Aspect ;KEYWORD\r\n" + TABLE.replace(",", ";"),
        "keyword,aspect,note\nsoup,food,\ncrème brûlée,food,sweet\nwaiter,service,\n",
        "aspect,keywords\nfood,soup,crème brûlée\nservice,waiter",
        "food: soup, crème brûlée\nservice: waiter\n",
        "FOOD ,soup\nfood,soup\n,crème brûlée\nfood,soup\nservice,waiter\n",
        "# food, and more\nfood: soup, crème brûlée\nservice: waiter, waiter\n",
        "food,soup; crème brûlée\nservice,waiter; waiter\n",
    ],
    ids=range(12),
)
def test_keyword_files_read_the_same_however_they_are_saved(tmp_path, content, encoding):
    (tmp_path / "keywords").write_bytes(content.encode(encoding))
    assert read_keywords(tmp_path / "keywords", encoding if encoding == "cp1252" else None) == KEYWORDS


@pytest.mark.parametrize("header", ["", "aspect,keyword\n"])
def test_keywords_are_read_from_a_workbook_behind_its_cover(tmp_path, header):
    book = openpyxl.Workbook()
    book.active.append(["First draft"])
    sheet = book.create_sheet("words")
    for line in (header + TABLE).splitlines():
        sheet.append([None, *line.split(",")])
    book.save(tmp_path / "keywords.xlsx")
    assert read_keywords(tmp_path / "keywords.xlsx") == KEYWORDS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no keywords"),
        ('{"food": []}', "no keywords for 'food'"),
        ('{"food": [1]}', "keyword 1 of 'food' is not a string"),
        ('["soup"]', "must hold an object"),
        ('{"food":\n["soup",]}', "line 2, column [89]: not valid JSON"),
        ("food,soup\nwaiter\n", "line 2: expected an aspect and then a keyword"),
    ],
)
def test_a_bad_keyword_file_is_refused_with_the_cause(tmp_path, content, message):
    (tmp_path / "keywords").write_text(content)
    with pytest.raises(DataError, match=message):
        read_keywords(tmp_path / "keywords")


def test_the_encoding_given_to_train_reaches_the_keyword_file(tmp_path):
    (tmp_path / "words.csv").write_bytes("еда,суп\nцена,дорого\n".encode("cp1251"))
    table = {"text": ["суп хороший. дорого", "суп плохой. не дорого"] * 10, "еда": ["да", "нет"] * 10}
    model = pyaan.train(table, label="еда", keywords=tmp_path / "words.csv", encoding="cp1251", epochs=1)
    assert model.keyword_matches_ == {"еда": {"суп": 20}, "цена": {"дорого": 20}}
