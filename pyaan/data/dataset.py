"""The one reader behind training, prediction and evaluation."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import tee
from typing import Any

from pyaan import _core
from pyaan.data.columns import ABSENT, Cells, Column, ColumnEncoder, cell_list, spelling
from pyaan.data.files import Files, read_files
from pyaan.data.label_cells import LabelEncoder
from pyaan.data.memory import as_list, read_memory, rows_of_matrix
from pyaan.data.names import Name, Named, Names, checked_names, is_name, named
from pyaan.data.paths import names_files
from pyaan.data.request import Request
from pyaan.data.selection import Selection, select
from pyaan.errors import DataError
from pyaan.runtime.messages import listed

_NOT_LABELS = ("source", "sample_weight")  # Any other role is "label" or an aspect.


@dataclass(frozen=True, eq=False)
class Chunk:
    """Consecutive rows, with about 8 MB of text."""

    texts: _core.Texts
    columns: dict[str, Column]  # by role; codes agree between the chunks of a pass
    kept: dict[Name, list[Any]]  # by name; cells as they came

    def __len__(self) -> int:
        return len(self.texts)


class Dataset:
    """Files, a table, a list or a generator, ready to be read in chunks.

    `columns` maps a role, such as "label", to a column's name, to `Named` columns, or to one value per row.
    `keep` names columns to pass through uncoded, which costs no memory beyond the chunk. `classes` are those
    of the model that the labels will be compared with.
    """

    def __init__(
        self,
        data: Any,
        *,
        text: Names = "text",
        columns: Mapping[str, Any] | None = None,
        keep: Name | Iterable[Name] = (),
        encoding: str | None = None,
        classes: Collection[Any] = (),
    ) -> None:
        self._columns = {role: _resolved(column, role) for role, column in (columns or {}).items()}
        by_name = {role: column for role, column in self._columns.items() if isinstance(column, Named)}
        self._files = files = as_files(data, strings_too=bool(by_name))
        if not files and isinstance(data, list | tuple):
            self._check_lengths(len(data))
        self._data, self._classes, self._started, self.keep = data, classes, False, checked_names(keep)
        self.name = str(files or "the data")
        #: The files that it reads.
        self.paths = files.paths if files else []
        label = by_name.pop("label", Named(()))
        others = (*(column.names[0] for column in by_name.values()), *self.keep)
        base = files.request if files else Request(self.name)
        encoding = encoding or base.encoding
        self._request = replace(base, text=named(text), label=label, others=others, encoding=encoding)
        #: Whether `chunks` can be called again: not so for pipes and generators.
        self.repeatable = all(path != "-" and os.path.isfile(path) for path in self.paths) and not (
            isinstance(data, Iterator) or hasattr(data, "read_next_batch")
        )

    def chunks(self) -> Iterator[Chunk]:
        """One pass over every row, in order."""
        if self._started and not self.repeatable:
            raise DataError(f"{self.name} can be read only once; pass a list or a file instead")
        self._started, selections, start = True, self._select(), 0

        def look_ahead(role: str) -> Iterable[Cells]:
            """Reads the data again or, if it cannot, holds on to what it reads."""
            nonlocal selections
            if isinstance(column := self._columns[role], list):
                return [column]
            selections, ahead = (selections, self._select()) if self.repeatable else tee(selections)
            if role != "label":
                return (rows.others[column.names[0]] for rows in ahead)
            return (rows.labels[0][1] for rows in ahead if not rows.whole_labels)

        encoders = {role: self._encoder(role, partial(look_ahead, role)) for role in self._columns}
        while rows := next(selections, None):
            span = slice(start, start := start + len(rows.texts))
            if all(isinstance(c, Named) or len(c) >= start for c in self._columns.values()):
                columns = {role: self._encoded(role, coder, rows, span) for role, coder in encoders.items()}
                kept = {n: [None if c is ABSENT else c for c in cell_list(rows.others[n])] for n in self.keep}
                yield Chunk(rows.texts, columns, kept)
        self._check_lengths(start)
        if isinstance(labels := encoders.get("label"), LabelEncoder):
            labels.finish()

    def _select(self) -> Iterator[Selection]:
        if self._files:
            return read_files(self._files, self._request)
        return select(read_memory(self._data, self._request), self._request)

    def _encoder(self, role: str, look_ahead: Any) -> ColumnEncoder | LabelEncoder:
        names: Sequence[Name] = getattr(self._columns[role], "names", ())
        encoder = ColumnEncoder(f"{listed(names or [role])} in {self.name}", in_file=bool(self._files))
        if role in _NOT_LABELS:
            return encoder
        prefix, known = f"{names[0]}." if len(names) == 1 else "", set(map(spelling, self._classes))
        return LabelEncoder(encoder, prefix, self._request.label_separator, known, look_ahead)

    def _encoded(self, role: str, encoder: Any, rows: Selection, span: slice) -> Any:
        if isinstance(column := self._columns[role], list):
            return encoder.encode(column[span])
        if role != "label":
            return encoder.encode(rows.others[column.names[0]])
        if len(rows.labels) > 1:
            return encoder.encode_columns(rows.labels)
        return encoder.encode(rows.labels[0][1], whole=rows.whole_labels)

    def _check_lengths(self, count: int) -> None:
        for role, column in self._columns.items():
            if isinstance(column, list) and len(column) != count:
                raise DataError(f"there are {count:,} texts but {len(column):,} values for {role!r}")


open_dataset = Dataset


def as_files(data: Any, *, strings_too: bool) -> Files | None:
    """The files that `data` names. A list's strings are texts, unless columns are asked of them."""
    first = data[0] if isinstance(data, list | tuple) and data else None
    is_list = isinstance(first, os.PathLike) or (
        strings_too and isinstance(first, str) and names_files(first)
    )
    if all(isinstance(item, str | os.PathLike) for item in (data if is_list else [data])):
        return Files(data)
    return data if isinstance(data, Files) else None


def _resolved(column: Any, role: str) -> Named | list[Any]:
    if is_name(column) or isinstance(column, Named):
        return named(column)
    shape: Sequence[int] = getattr(column, "shape", ())
    is_matrix = role == "label" and len(shape) == 2 and shape[1] > 1
    return rows_of_matrix(column, repr(role)) if is_matrix else as_list(column, repr(role))
