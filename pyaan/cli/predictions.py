"""The forms in which `pyaan predict` writes a batch of columns."""

import csv
import functools
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from pyaan.data.columns import is_missing
from pyaan.runtime.messages import inert, printable_json

Columns = dict[str, Any]
Encoder = Callable[[Columns], str]
_Speller = Callable[[Any], str]

_NEEDS_ESCAPE = re.compile(r"[\x00-\x1f\\\x7f-\x9f\u2028\u2029]")
_PROBABILITY = "%.6g".__mod__  # no more digits than float32 has
_JSON = json.JSONEncoder(ensure_ascii=False, default=str).encode


def tab_lines(columns: Columns) -> str:
    return "\n".join([*map("\t".join, _rows(columns, _escaped, _escaped_item, ",".join)), ""])


def json_lines(columns: Columns) -> str:
    line = "{" + ", ".join(_JSON(name).replace("%", "%%") + ": %s" for name in columns) + "}\n"
    rows = _rows(columns, _json, _json, lambda items: f"[{', '.join(items)}]")
    return printable_json("".join(map(line.__mod__, rows)))


def csv_header(names: list[str]) -> str:
    return "\ufeff" + _csv([map(_inert, names)])  # Without the mark, Excel misreads UTF-8.


def csv_rows(columns: Columns) -> str:
    return _csv(_rows(columns, _inert, _escaped_item, lambda items: _inert(",".join(items))))


def _csv(rows: Iterable[Iterable[str]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def _rows(
    columns: Columns, spell: _Speller, spell_item: _Speller, join: Callable[[Iterable[str]], str]
) -> Iterator[tuple[str, ...]]:
    """Every cell as text. A list of labels or probabilities is joined from its items."""
    spelled: list[Iterable[str]] = []
    for name, cells in columns.items():
        if isinstance(cells, np.ndarray):
            spelled.append(map(_remembering(spell) if name == "prediction" else _PROBABILITY, cells.tolist()))
        elif name in ("prediction", "probability"):
            item = _remembering(spell_item) if name == "prediction" else _PROBABILITY
            spelled.append([join(map(item, row)) for row in cells])
        else:
            spelled.append(map(spell, cells))
    return zip(*spelled, strict=True)


def _remembering(spell: _Speller) -> _Speller:
    return functools.lru_cache(maxsize=None, typed=True)(spell)


def _text(cell: object) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, list):
        return ",".join(map(_text, cell))
    return "" if is_missing(cell) else str(cell)


def _json(cell: object) -> str:
    return "null" if is_missing(cell) else _JSON(cell)


def _escaped(cell: object) -> str:
    """Keeps a cell on its line, and control characters off the terminal."""
    return _NEEDS_ESCAPE.sub(_escape, _text(cell))


def _escape(match: re.Match[str]) -> str:
    return match[0].encode("unicode_escape").decode()


def _escaped_item(label: object) -> str:
    return _escaped(label).replace(",", "\\,")


def _inert(cell: object) -> str:
    return inert(_text(cell))
