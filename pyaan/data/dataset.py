"""The one reader behind training, prediction and evaluation."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pyaan import _core
from pyaan.data.columns import Column, ColumnEncoder
from pyaan.data.files import Files, is_on_disk, read_files
from pyaan.data.label_cells import LabelEncoder, rows_of_matrix
from pyaan.data.memory import as_list, read_memory
from pyaan.data.names import Name, Named, Names, checked_names, is_name, named
from pyaan.data.paths import names_files
from pyaan.data.request import Cells, RawChunk, Request
from pyaan.errors import DataError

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
    """Data of any kind, ready to be read in chunks. `open_dataset` makes one."""

    def __init__(
        self,
        data: Any,
        text: Named,
        columns: Mapping[str, Named | list[Any]],
        keep: tuple[Name, ...],
        encoding: str | None,
        classes: Collection[Any] = (),
    ) -> None:
        self._data, self._columns, self.keep, self._encoding = data, columns, keep, encoding
        self._classes, self._started = classes, False
        is_file = isinstance(data, Files)
        self.name = str(data) if is_file else "the data"
        #: The files that it reads.
        self.paths: list[str] = data.paths if is_file else []
        named = {role: column for role, column in columns.items() if isinstance(column, Named)}
        texts, usual_texts = alternatives(text, "text")
        labels, usual_labels = alternatives(named.pop("label", Named(())), "label")
        others = (*(column.names[0] for column in named.values()), *keep)
        self._request = Request(self.name, texts, labels, others, usual_texts, usual_labels)
        #: Whether `chunks` can be called again: not so for pipes and generators.
        self.repeatable = is_on_disk(data) if is_file else not _is_one_shot(data)

    def chunks(self) -> Iterator[Chunk]:
        """One pass over every row, in order."""
        if self._started and not self.repeatable:
            raise DataError(f"{self.name} can be read only once; pass a list or a file instead")
        self._started = True
        encoders = {role: self._encoder(role) for role in self._columns}
        start = 0
        for rows in self._rows():
            end = start + len(rows.texts)
            if all(isinstance(c, Named) or len(c) >= end for c in self._columns.values()):
                columns = {role: encode(rows, slice(start, end)) for role, encode in encoders.items()}
                yield Chunk(rows.texts, columns, {name: _cells(rows.cells[name]) for name in self.keep})
            start = end
        _check_lengths(self._columns, start)

    def _rows(self) -> Iterator[RawChunk]:
        if isinstance(self._data, Files):
            return read_files(self._data, self._request, self._encoding)
        return read_memory(self._data, self._request)

    def _encoder(self, role: str) -> Callable[[RawChunk, slice], Column]:
        column, in_file = self._columns[role], isinstance(self._data, Files)
        name = f"{column if isinstance(column, Named) else role!r} in {self.name}"
        separator = self._data.label_separator if in_file else None
        plain = ColumnEncoder(name, in_file=in_file)
        only = column.names[0] if isinstance(column, Named) and len(column.names) == 1 else None
        labels = LabelEncoder(name, only, in_file=in_file, separator=separator, known=self._classes)

        def encode(rows: RawChunk, span: slice) -> Column:
            if not isinstance(column, Named):
                cells: Cells = column[span]
            elif role == "label" and len(rows.labels) > 1:
                return labels.encode_columns({name: rows.cells[name] for name in rows.labels})
            else:
                cells = rows.cells[(rows.labels if role == "label" else column.names)[0]]
            if role in _NOT_LABELS:
                return plain.encode(cells)
            return labels.encode(cells, whole=rows.whole_labels and isinstance(column, Named))

        return encode


def open_dataset(
    data: Any,
    *,
    text: Names = "text",
    columns: Mapping[str, Any] | None = None,
    keep: Name | Iterable[Name] = (),
    encoding: str | None = None,
    classes: Collection[Any] = (),
) -> Dataset:
    """Prepares to read files, a table, a list or a generator.

    `columns` maps a role, such as "label", to a column's name, to `Named` columns, or to one value per row.
    `keep` names columns to pass through uncoded, which costs no memory beyond the chunk. `classes` are those
    of the model that the labels will be compared with.
    """
    resolved = {role: _resolved(column, role) for role, column in (columns or {}).items()}
    data = as_files(data, strings_too=any(isinstance(column, Named) for column in resolved.values())) or data
    if isinstance(data, list | tuple):
        _check_lengths(resolved, len(data))
    return Dataset(data, named(text), resolved, checked_names(keep), encoding, classes)


def as_files(data: Any, *, strings_too: bool) -> Files | None:
    """The files that `data` names. A list's strings are texts, unless columns are asked of them."""
    if isinstance(data, str | os.PathLike) or _is_list_of_paths(data, strings_too):
        return Files(data)
    return data if isinstance(data, Files) else None


def _resolved(column: Any, role: str) -> Named | list[Any]:
    if is_name(column) or isinstance(column, Named):
        return named(column)
    shape: Sequence[int] = getattr(column, "shape", ())
    is_matrix = role == "label" and len(shape) == 2 and shape[1] > 1
    return rows_of_matrix(column, repr(role)) if is_matrix else as_list(column, repr(role))


def alternatives(column: Named, default: str) -> tuple[tuple[Name, ...], tuple[Name, ...]]:
    """The names to read, and those to prefer where the data has them."""
    return (
        ((default,), column.names) if column.optional and column.names != (default,) else (column.names, ())
    )


def _is_list_of_paths(data: Any, strings_too: bool) -> bool:
    if not isinstance(data, list | tuple) or not data:
        return False
    names_file = strings_too and isinstance(data[0], str) and names_files(data[0])
    return (names_file or isinstance(data[0], os.PathLike)) and all(
        isinstance(item, str | os.PathLike) for item in data
    )


def _is_one_shot(data: Any) -> bool:
    return isinstance(data, Iterator) or hasattr(data, "read_next_batch")


def _check_lengths(columns: Mapping[str, Named | list[Any]], count: int) -> None:
    for role, column in columns.items():
        if not isinstance(column, Named) and len(column) != count:
            raise DataError(f"there are {count:,} texts but {len(column):,} values for {role!r}")


def _cells(cells: Sequence[Any] | Column) -> list[Any]:
    return cells.tolist() if isinstance(cells, Column) else list(cells)
