"""What every reader yields, and how a name finds its cells there."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from pyaan import _core
from pyaan.data.columns import ABSENT, Cells, Column, cell_list
from pyaan.data.names import Name, Place, all_places, literal, places_of
from pyaan.errors import DataError

CHUNK_BYTES = 8 << 20
_SAMPLE_ROWS = 64


class Table(NamedTuple):
    """Consecutive rows."""

    header: Sequence[object]
    size: int
    column: Callable[[int, bool], Cells]  # by its number, and whether it is wanted as texts
    are_records: bool = False  # Each names its own fields, and has ABSENT for the others.
    whole_labels: bool = False  # The format marks each label, so that none is a list written out.

    def places(self, name: Name) -> Iterable[Place]:
        """Records need not spell or nest a field alike, so every place counts for them."""
        if self.are_records:
            return chain.from_iterable(all_places(self.header, name))
        return places_of(self.header, name)

    def cells(self, name: Name, is_text: bool = False) -> Cells:
        """For each row, the first that it has of the name's places."""
        found: Cells = ()
        for column, inner in self.places(name):
            cells = self.column(column, is_text and not inner)
            if inner:
                cells = table_of_records(list(map(_as_object, cell_list(cells)))).cells(inner)
            if len(found):
                pairs = zip(cell_list(found), cell_list(cells), strict=True)
                cells = [later if earlier is ABSENT else earlier for earlier, later in pairs]
            found = cells
            if type(ABSENT) not in kinds_of(found):
                break
        return found if len(found) else [ABSENT] * self.size

    def field_names(self, name: Name) -> list[object]:
        """What there is in place of `name`, for messages."""
        with contextlib.suppress(StopIteration):
            column = next(iter(self.places(name))).column
            cells = cell_list(self.column(column, False))[:100]
            return list(dict.fromkeys(chain.from_iterable(_dotted(c, self.header[column]) for c in cells)))
        return [cell for cell in self.header if cell not in (None, "")]


def kinds_of(cells: Cells) -> set[type]:
    if isinstance(cells, _core.Texts):
        return {str}
    return set(map(type, cells.values if isinstance(cells, Column) else cells))


def table_of_records(records: Sequence[Mapping[Any, Any]]) -> Table:
    keys = list(dict.fromkeys(chain.from_iterable(records)))
    return Table(keys, len(records), lambda i, _: [record.get(keys[i], ABSENT) for record in records], True)


def table_of_rows(header: Sequence[object], rows: Sequence[Sequence[Any]]) -> Table:
    return Table(header, len(rows), lambda i, _: [row[i] if i < len(row) else None for row in rows])


def tables_of_columns(
    header: Sequence[object], columns: Mapping[int, Any], where: str, convert: Callable[[Any, bool], Cells]
) -> Iterator[Table]:
    """`columns` are the wanted ones, by number, and `convert` takes a slice of one."""
    count = len(next(iter(columns.values()), ()))
    for i, cells in columns.items():
        if len(cells) != count:
            column = f"column {header[i]!r} of {where}"
            raise DataError(f"{column} has {len(cells):,} rows, but there are {count:,} texts")

    def rows(start: int, end: int) -> Table:
        return Table(header, end - start, lambda i, is_text: convert(columns[i][start:end], is_text))

    sampled = range(0, count, count // _SAMPLE_ROWS + 1)
    step = _rows_per_chunk(["".join(str(cells[row]) for cells in columns.values()) for row in sampled])
    return (rows(start, min(start + step, count)) for start in range(0, max(count, 1), step))


def batched(items: Iterable[Any]) -> Iterator[list[Any]]:
    iterator = iter(items)
    while batch := list(islice(iterator, _SAMPLE_ROWS)):
        yield batch + list(islice(iterator, max(0, _rows_per_chunk(batch) - len(batch))))


def _rows_per_chunk(sample: Sequence[object]) -> int:
    return max(1, CHUNK_BYTES // (sum(len(str(row)) for row in sample) // max(1, len(sample)) + 32))


def _dotted(cell: object, path: object) -> Iterator[object]:
    fields = _as_object(cell) if str(path).count(".") < 4 else {}
    for key, value in fields.items():
        if not isinstance(key, int):
            yield from _dotted(value, f"{path}.{key}")
    if all(isinstance(key, int) for key in fields):
        yield path


def _as_object(cell: object) -> Mapping[Any, Any]:
    """A list's items go by their numbers, and its objects' fields form flat lists. A cell may spell either out."""
    if isinstance(cell, str) and cell.startswith(("{", "[")):
        cell = literal(cell, None)
    if not _is_list(cell):
        return cell if isinstance(cell, Mapping) else {}
    items: list[Any] = list(cell)  # type: ignore[call-overload]
    fields: dict[Any, list[Any]] = {}
    for item in items:
        for key, value in _as_object(item).items() if _is_list(item) or isinstance(item, Mapping) else ():
            fields.setdefault(key, []).extend(value if _is_list(value) else [value])
    return fields | dict(enumerate(items))


def _is_list(cell: object) -> bool:
    return isinstance(cell, list | tuple) or getattr(cell, "ndim", 0) == 1
