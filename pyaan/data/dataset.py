"""The one reader behind training, prediction and evaluation."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pyaan import _core
from pyaan.data.columns import Column, ColumnEncoder
from pyaan.data.files import Files, read_files, stored_size
from pyaan.data.labels import split_label_lists
from pyaan.data.memory import as_list, read_memory
from pyaan.data.request import RawChunk, Request
from pyaan.errors import DataError, SettingsError
from pyaan.runtime.messages import quoted


@dataclass(frozen=True, eq=False)
class Chunk:
    """Consecutive rows, with about 8 MB of text."""

    texts: _core.Texts
    columns: dict[str, Column]  # by role; codes agree between the chunks of a pass
    kept: dict[str, list[Any]]  # by name; cells as they came

    def __len__(self) -> int:
        return len(self.texts)


class Dataset:
    """Data of any kind, ready to be read in chunks. `open_dataset` makes one."""

    def __init__(
        self,
        data: Any,
        text: str,
        columns: Mapping[str, str | list[Any]],
        keep: Sequence[str],
        encoding: str | None,
    ) -> None:
        self._data, self._columns, self.keep, self._encoding = data, columns, keep, encoding
        self._started = False
        is_file = isinstance(data, Files)
        self.name = str(data) if is_file else "the data"
        names = [column for column in columns.values() if isinstance(column, str)]
        self._request = Request(self.name, text, tuple(dict.fromkeys([*names, *keep])))
        #: Bytes on disk, as stored; None for pipes and data in memory.
        self.size = stored_size(data) if is_file else None
        #: Whether `chunks` can be called again: not so for pipes and generators.
        self.repeatable = self.size is not None if is_file else not _is_one_shot(data)

    def chunks(self) -> Iterator[Chunk]:
        """One pass over every row, in order."""
        if self._started and not self.repeatable:
            raise DataError(f"{self.name} can be read only once; pass a list or a file instead")
        self._started = True
        compose = isinstance(self._data, Files)
        encoders = {
            role: ColumnEncoder(f"{role!r} in {self.name}", compose=compose) for role in self._columns
        }
        start = 0
        for rows in self._rows():
            end = start + len(rows.texts)
            if self._has_values_for(end):
                columns = {
                    role: encoders[role].encode(
                        self._cells_of(role, rows.cells[column])
                        if isinstance(column, str)
                        else column[start:end]
                    )
                    for role, column in self._columns.items()
                }
                yield Chunk(rows.texts, columns, {n: _cells(rows.cells[n]) for n in self.keep})
            start = end
        _check_lengths(self._columns, start)

    def _rows(self) -> Iterator[RawChunk]:
        if isinstance(self._data, Files):
            return read_files(self._data, self._request, self._encoding)
        return read_memory(self._data, self._request)

    def _cells_of(self, role: str, cells: Sequence[Any] | Column) -> Sequence[Any] | Column:
        if role != "label" or not isinstance(self._data, Files):
            return cells
        separator = self._data.label_separator
        if isinstance(cells, Column) and separator is None:
            return cells
        return split_label_lists(_cells(cells), separator)

    def _has_values_for(self, count: int) -> bool:
        return all(isinstance(c, str) or len(c) >= count for c in self._columns.values())


def open_dataset(
    data: Any,
    *,
    text: str = "text",
    columns: Mapping[str, Any] | None = None,
    keep: str | Iterable[str] = (),
    encoding: str | None = None,
) -> Dataset:
    """Prepares to read files, a table, a list or a generator.

    `columns` maps a role, such as "label", to a column's name or to one value per row. `keep`
    names columns to pass through uncoded, which costs no memory beyond the chunk.
    """
    keep = list(keep) if isinstance(keep, Iterable) and not isinstance(keep, str) else [keep]
    for name in (text, *keep):
        if not isinstance(name, str):
            raise SettingsError(f"a column's name must be a string, not {quoted(name)}")
    resolved = {
        role: column if isinstance(column, str) else as_list(column, repr(role))
        for role, column in (columns or {}).items()
    }
    needs_table = any(isinstance(column, str) for column in resolved.values())
    if isinstance(data, str | os.PathLike):
        data = Files(data)
    elif _is_list_of_paths(data, strings_too=needs_table):
        data = Files(*data)
    elif isinstance(data, list | tuple):
        _check_lengths(resolved, len(data))
    return Dataset(data, text, resolved, keep, encoding)


def _is_list_of_paths(data: Any, *, strings_too: bool) -> bool:
    """Strings are texts, unless columns are asked of them, which only files can have."""
    if not isinstance(data, list | tuple) or not data:
        return False
    names_file = strings_too and isinstance(data[0], str) and os.path.isfile(data[0])
    return (names_file or isinstance(data[0], os.PathLike)) and all(
        isinstance(item, str | os.PathLike) for item in data
    )


def _is_one_shot(data: Any) -> bool:
    return isinstance(data, Iterator) or hasattr(data, "read_next_batch")


def _check_lengths(columns: Mapping[str, str | list[Any]], count: int) -> None:
    for role, column in columns.items():
        if not isinstance(column, str) and len(column) != count:
            raise DataError(f"there are {count:,} texts but {len(column):,} values for {role!r}")


def _cells(cells: Sequence[Any] | Column) -> list[Any]:
    return cells.tolist() if isinstance(cells, Column) else list(cells)
