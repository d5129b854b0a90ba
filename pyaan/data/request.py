"""What every reader is asked for and what it yields."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from pyaan import _core
from pyaan.data.columns import SEVERAL, Column, is_missing
from pyaan.errors import DataError
from pyaan.runtime.messages import listed, quoted

CHUNK_BYTES = 8 << 20
HEADER_SEARCH_ROWS = 50


@dataclass(frozen=True, eq=False)
class RawChunk:
    """Consecutive rows: their texts, and their cells under each requested name."""

    texts: _core.Texts
    cells: dict[str, Sequence[Any] | Column]


@dataclass(frozen=True)
class Request:
    """The names of the columns to read, and the options that concern one format or another."""

    where: str  # the data's name, for messages
    text: str
    columns: tuple[str, ...] = ()
    delimiter: str | None = None
    sheet: str | None = None
    label_prefix: str = ""

    @property
    def names(self) -> tuple[str, ...]:
        return (self.text, *self.columns)

    def find(self, header: Sequence[object]) -> list[int]:
        """The place of each of `names`."""
        indices = []
        for name in self.names:
            matches = matching_columns(header, name)
            if not matches:
                raise self.missing(header, name)
            if len(matches) > 1:
                raise DataError(
                    f"{self.where} has {len(matches)} columns called {name!r} "
                    f"(numbers {listed(i + 1 for i in matches)}); rename all but one"
                )
            indices += matches
        return indices

    def select(self, header: Sequence[str]) -> list[str]:
        """The columns to load, as the header spells them."""
        return list(dict.fromkeys(header[i] for i in self.find(header)))

    def missing(self, header: Iterable[object], name: str) -> DataError:
        present = [cell for cell in header if cell not in (None, "")]
        return DataError(f"{self.where} has no column {name!r}; its columns are {listed(present, 30)}")

    def chunk(self, columns: Sequence[list[Any]]) -> RawChunk:
        """A chunk from one list of cells for each of `names`."""
        return RawChunk(to_texts(columns[0], self.where), dict(zip(self.columns, columns[1:], strict=True)))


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
        raise DataError(f"{where}: a text must be a string, not {quoted(cell)}")
    return "" if is_missing(cell) else str(cell)


def rows_per_chunk(sample: Sequence[object]) -> int:
    """How many rows like these hold about `CHUNK_BYTES` of text."""
    size = sum(len(cell) for cell in sample if isinstance(cell, str | bytes))
    return max(1, CHUNK_BYTES // (size // max(1, len(sample)) + 32))


def header_key(name: object) -> str:
    """A column's name without its case, spacing or way of encoding accents."""
    text = unicodedata.normalize("NFKC", str(name)).casefold()
    return re.sub(r"[\s_\-\ufeff\u200b]+", "", text)


def matching_columns(header: Sequence[object], name: str) -> list[int]:
    """The columns called exactly `name` or, failing that, nearly."""
    exact = [i for i, cell in enumerate(header) if cell == name]
    key = header_key(name)
    return exact or [i for i, cell in enumerate(header) if cell is not None and header_key(cell) == key]


def header_score(row: Sequence[object], names: Sequence[str]) -> tuple[int, bool]:
    """How much a row looks like the header. Of rows that score alike, the first is the header."""
    found = sum(bool(matching_columns(row, name)) for name in names)
    return found, sum(not is_blank(cell) for cell in row) > 1


def is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())
