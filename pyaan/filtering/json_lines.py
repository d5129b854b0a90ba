"""JSON Lines. The core finds the usual text, a string under its exact name, and Python all else."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from pyaan import _core
from pyaan.data.names import ABSENT, field_names, fields_of
from pyaan.data.readers.json import parse_json
from pyaan.data.records import chosen_for
from pyaan.data.request import Request, to_texts
from pyaan.errors import DataError
from pyaan.filtering.score_filter import ScoreFilter
from pyaan.filtering.text_file import TextFile
from pyaan.runtime.messages import listed

_FOUND, _MISSING, _BLANK, _NO_OBJECT = range(4)  # as in csrc/text/json_lines.h


def sift(file: TextFile, request: Request, score_filter: ScoreFilter) -> Iterator[bytes]:
    if re.match(rb"(\xef\xbb\xbf)?\s*\[\s*\{", file.head):
        raise DataError(f"{file.name} holds a JSON array; filtering needs JSON Lines, with an object a line")
    for lines in file.blocks():
        records = lines.texts()
        if request.usual_texts and (first := _first_records(records)):
            request = chosen_for(first, request)
        found = [_core.json_texts(records, str(name)) for name in request.texts]
        undecodable = set(lines.undecodable)
        odd = sorted(undecodable.union(*(others for _, others in found)))
        columns = [texts.tolist() for texts, _ in found] if len(found) > 1 else None
        states = _core.json_places(records.take(np.array(odd, np.int64)), "")[:, 0].tolist()
        texts_of_odd: dict[int, list[str]] = {}
        for line, state in zip(odd, states, strict=True):
            try:
                if line in undecodable:
                    raise file.undecodable(lines.first + line)
                if state != _BLANK:
                    texts_of_odd[line] = _texts_in(records[line], state, request, lines.first + line)
            except DataError as error:
                score_filter.reject(error)
        good, texts = (
            np.delete(np.arange(len(records)), [i for i in odd if i not in texts_of_odd]),
            found[0][0],
        )
        if columns or texts_of_odd:
            columns = columns or [texts.tolist()]
            for line, cells in texts_of_odd.items():
                for column, cell in zip(columns, cells, strict=True):
                    column[line] = cell
            texts = request.chunk_of_fields(columns).texts
        kept, scores = score_filter.keep(texts.take(good))
        chosen = lines.chosen(good[kept])
        if score_filter.rule.add:
            chosen = _with_scores(chosen, records.take(good[kept]), score_filter.rule.add, scores.tolist())
        yield b"".join(chosen)


def _first_records(records: _core.Texts) -> list[Any]:
    whole = np.flatnonzero(_core.json_places(records, "")[:, 0] <= _MISSING)[:100]
    return [parse_json(line, "")[0] for line in records.take(whole).tolist()]


def _texts_in(line: str, state: int, request: Request, number: int) -> list[str]:
    values, where = parse_json(line.rstrip(), request.where, number), f"{request.where}, line {number:,}"
    if state == _NO_OBJECT:
        raise DataError(f"{where}: expected one JSON object, nested no more than 200 deep")
    cells = [fields_of(values, name)[0] for name in request.texts]
    if all(cell is ABSENT for cell in cells):
        fields = listed(field_names(values[0]))
        raise DataError(f"{where}: no field {listed(request.texts)} (see --text); the record has {fields}")
    return to_texts([None if cell is ABSENT else cell for cell in cells], where).tolist()


def _with_scores(lines: list[bytes], records: _core.Texts, name: str, scores: list[float]) -> list[bytes]:
    """Every other byte stays. A field of that name gets the new value."""
    places, spelt = _core.json_places(records, name), name.encode()
    keys = {
        start: json.dumps(spelt[start:].decode()).encode() + b": "
        for start in np.unique(places[:, 3]).tolist()
    }
    result = []
    for line, (state, begin, end, key), score in zip(lines, places.tolist(), scores, strict=True):
        before = line[:begin]
        lead = b"" if state == _FOUND else keys[key] if before.rstrip().endswith(b"{") else b", " + keys[key]
        result += [before, b"%b%a" % (lead, score), line[end:]]
    return result
