"""What every reader is asked for and what it yields."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from itertools import chain
from typing import Any

from pyaan import _core
from pyaan.data.columns import FIELD_ADVICE, SEVERAL, Column, is_missing
from pyaan.data.headers import Rows, advice_on_numbers, header_score, looks_like_header, names_numbers
from pyaan.data.names import ABSENT, Name, Place, field_names, fields_of, places_of
from pyaan.errors import DataError, MissingColumnError
from pyaan.runtime.messages import listed, quoted, warn

CHUNK_BYTES = 8 << 20
# From this size, Arrow's parsers make up for the time of their import. The small install lacks them.
LARGE_BYTES = 6 << 20 if find_spec("pyarrow") else sys.maxsize
Cells = Sequence[Any] | Column


@dataclass(frozen=True, eq=False)
class RawChunk:
    """Consecutive rows: their texts, and their cells under each requested name."""

    texts: _core.Texts
    cells: dict[Name, Cells]
    labels: tuple[Name, ...]  # the columns that turned out to hold the labels
    whole_labels: bool = False  # whether the format marks each label, so that none is a list written out


@dataclass(frozen=True)
class Request:
    """The names of the columns to read, and the options that concern one format or another.

    A reader fits it to the data's header, and hands the cells at each of its `places` to `chunk`.
    """

    where: str  # the data's name, for messages
    texts: tuple[Name, ...]  # joined into one text a row
    labels: tuple[Name, ...] = ()
    others: tuple[Name, ...] = ()
    usual_texts: tuple[Name, ...] = ()  # read in place of `texts` where the data has them
    usual_labels: tuple[Name, ...] = ()
    delimiter: str | None = None
    sheet: str | None = None
    label_prefix: str = ""
    label_separator: str | None = None
    partition: Mapping[Name, Any] = field(default_factory=dict)  # columns that a file's path gives
    places: tuple[Place, ...] = ()  # of `names`, once fitted
    # For each name of a field: None once some object has had it, and until then what they have instead.
    instead: dict[Name, dict[str, None] | None] = field(default_factory=dict)

    @property
    def columns(self) -> tuple[Name, ...]:
        return tuple(name for name in dict.fromkeys(self.labels + self.others) if name not in self.partition)

    @property
    def names(self) -> tuple[Name, ...]:
        return self.texts + self.columns

    @property
    def sought(self) -> set[Name]:
        """The names by which a header is known."""
        return {name for name in self.names + self.usual_texts + self.usual_labels if isinstance(name, str)}

    @property
    def by_number(self) -> bool:
        """Whether data without a header can be read."""
        return all(isinstance(name, int) for name in self.chosen(()).names)

    def chosen(self, header: Sequence[object]) -> "Request":
        """Settles between the usual columns and the others. Any table has numbers, so they come last."""
        partition = {name: value for name, value in self.partition.items() if not places_of(header, name)}

        def has(names: tuple[Name, ...]) -> bool:
            return all(name in partition or places_of(header, name) for name in names)

        def choice(usual: tuple[Name, ...], otherwise: tuple[Name, ...]) -> tuple[Name, ...]:
            if not usual or any(isinstance(name, str) for name in usual):
                return usual if usual and (has(usual) or not has(otherwise)) else otherwise
            return otherwise if has(otherwise) or header_score(header, self.names)[0] else usual

        texts, labels = choice(self.usual_texts, self.texts), choice(self.usual_labels, self.labels)
        return replace(self, texts=texts, labels=labels, usual_texts=(), usual_labels=(), partition=partition)

    def fitted(self, header: Sequence[object], rows: Rows = ()) -> "Request":
        """Finds each name's place. `rows`, the table's first, let an error suggest numbers."""
        request, found = self.chosen(header), []
        for name in request.names:
            places = places_of(header, name)
            if not places:
                is_nameless = rows and not self.by_number and not header_score(header, request.names)[0]
                raise self.missing(
                    header, name, advice_on_numbers(rows, bool(self.labels)) if is_nameless else ""
                )
            if len(places) > 1:
                raise DataError(
                    f"{self.where} has {len(places)} columns called {name!r} "
                    f"(numbers {listed(place.column for place in places)}, from 0); rename all but one"
                )
            found += places
        return replace(request, places=tuple(found))

    def is_headless(self, rows: Rows) -> bool:
        """Whether a table's first row is data, as it is when all columns go by number."""
        if not rows or not self.by_number or any(header_score(row, self.sought)[0] for row in rows[:5]):
            return False
        if names_numbers(rows[0], self.chosen(()).names):
            return False
        if looks_like_header(rows):
            warn(
                f"{self.where}: columns go by number, so its first row ({listed(rows[0], 4)}) is read as data. "
                "If that is a header, give the columns' names"
            )
        return True

    def missing(self, header: Iterable[object], name: Name, advice: str = "") -> DataError:
        present = [cell for cell in header if cell not in (None, "")]
        return MissingColumnError(
            f"{self.where} has no column {name!r}; its columns are {listed(present, 30)}{advice}"
        )

    def chunk(self, columns: Iterable[Any]) -> RawChunk:
        """From the cells at each of `places`. Those of a text may be `_core.Texts`, and the others a `Column`."""
        cells = [
            self.fields(cells, place.inner, name) if place.inner else cells
            for name, place, cells in zip(self.names, self.places, columns, strict=True)
        ]
        return self.chunk_of_fields(cells)

    def chunk_of_fields(self, columns: Sequence[Any]) -> RawChunk:
        """From the cells under each of `names`."""
        count = len(self.texts)
        if all(self.instead.get(name) is not None for name in self.texts):
            self.check_fields()
        texts, *more = (c if isinstance(c, _core.Texts) else to_texts(c, self.where) for c in columns[:count])
        if more:  # The blank line ends a sentence.
            rows = zip(*(part.tolist() for part in (texts, *more)), strict=True)
            texts = _core.Texts(["\n\n".join(filter(None, row)) for row in rows])
        cells = {name: [value] * len(texts) for name, value in self.partition.items()}
        return RawChunk(
            texts, {**cells, **dict(zip(self.columns, columns[count:], strict=True))}, self.labels
        )

    def fields(self, objects: Sequence[Any], path: Name, name: Name) -> list[Any]:
        """What each object has at `path`, the end of `name`. One may lack it, but some object must have it."""
        cells = fields_of(objects, path)
        if any(cell is not ABSENT for cell in cells):
            self.instead[name] = None
        elif cells and (instead := self.instead.setdefault(name, {})) is not None:
            prefix = str(name).removesuffix(str(path))
            instead |= dict.fromkeys(chain.from_iterable(field_names(item, prefix) for item in objects[:100]))
        return [None if cell is ABSENT else cell for cell in cells]

    def check_fields(self) -> None:
        """To be called when the data has been read."""
        for name, instead in self.instead.items():
            if instead is not None:
                raise self.missing(instead, name)


def to_texts(cells: list[Any], where: str) -> _core.Texts:
    """A missing text is an empty one, and a number is its spelling."""
    try:
        return _core.Texts(cells)
    except (TypeError, ValueError):
        return _core.Texts([_to_text(cell, where) for cell in cells])


def _to_text(cell: object, where: str) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    if isinstance(cell, (*SEVERAL, dict)):
        raise DataError(
            f"{where}: a text must be a string, not {quoted(cell)}" + FIELD_ADVICE * isinstance(cell, dict)
        )
    return "" if is_missing(cell) else str(cell)


def rows_per_chunk(sample: Sequence[object]) -> int:
    """How many rows like these hold about `CHUNK_BYTES` of text."""
    size = sum(len(cell) for cell in sample if isinstance(cell, str | bytes))
    return max(1, CHUNK_BYTES // (size // max(1, len(sample)) + 32))
