"""Takes the requested columns from the tables of one file or frame."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from pyaan import _core
from pyaan.data.columns import ABSENT, FIELD_ADVICE, SEVERAL, Cells, cell_list, is_missing
from pyaan.data.names import Name, Named
from pyaan.data.request import Request
from pyaan.data.table import Table, kinds_of
from pyaan.errors import DataError
from pyaan.runtime.messages import counted, listed, quoted, warn


class Selection(NamedTuple):
    texts: _core.Texts
    labels: list[tuple[Name, Cells]]  # one column, or several that together hold a row's labels
    others: dict[Name, Cells]
    whole_labels: bool


def select(tables: Iterable[Table], request: Request) -> Iterator[Selection]:
    selector = Selector(request)
    yield from (selection for selection in map(selector.select, tables) if len(selection.texts))
    selector.finish()


class Selector:
    """A record may lack a field, but some record must have it."""

    def __init__(self, request: Request) -> None:
        self._request, self._textless = request, 0
        self._chosen: dict[str, tuple[Name, ...]] = {}  # by role
        # For each name: None once some row has had it, and until then what the rows have instead.
        self._instead: dict[Name, list[object] | None] = {}

    def select(self, table: Table) -> Selection:
        names = self.choose(table, "text", self._request.text)
        texts = [self.cells(table, name, is_text=True) for name in names]
        if all(self._instead.get(name) is not None for name in names):
            self.finish()  # Rather now than after a whole corpus.
        self._textless += _count_without(texts)
        labels: list[tuple[Name, Cells]] = []
        for name in self.choose(table, "label", self._request.label):
            places = [] if table.are_records else [place for place in table.places(name) if not place.inner]
            repeats = [(name, table.column(place.column, False)) for place in places if len(places) > 1]
            labels += repeats or [(name, self.cells(table, name))]
        others = {name: self.cells(table, name) for name in self._request.others}
        return Selection(joined_texts(texts, self._request.where), labels, others, table.whole_labels)

    def finish(self) -> None:
        request = self._request
        texts = self._chosen.get("text", request.text.names)
        for name in texts + self._chosen.get("label", request.label.names) + request.others:
            if (instead := self._instead.get(name)) is not None:
                raise request.missing(name, instead)
        if self._textless:
            records = counted(self._textless, "record")
            warn(f"{request.where} has {records} without the field {listed(texts)}, read as empty texts")

    def choose(self, table: Table, role: str, given: Named) -> tuple[Name, ...]:
        """Settles between optional names and the role's own. Any table has numbers, so they come last."""
        choice, is_mixed = given.names, False
        if not given.optional or choice == (role,):
            return choice
        if all(isinstance(name, int) for name in choice):
            choice = (role,) if self._has(table, "text") or self._has(table, role) else choice
        elif all(self._has(table, name) for name in choice):
            is_mixed = self._has(table, role) and _count_without([table.cells(n, True) for n in choice]) > 0
        elif self._has(table, role):
            choice = (role,)
        else:
            return self._chosen.get(role, choice)
        if is_mixed or self._chosen.setdefault(role, choice) != choice:
            raise DataError(
                f"{self._request.where} has records with {given}, as in training, and others with only "
                f"{role!r}; name the one to read ({role}= or --{role})"
            )
        return choice

    def _has(self, table: Table, name: Name) -> bool:
        place = next(iter(table.places(name)), None)
        if place and place.inner:
            return kinds_of(table.cells(name)) != {type(ABSENT)}
        return bool(place) or name in self._request.partition

    def cells(self, table: Table, name: Name, is_text: bool = False) -> Cells:
        request, places = self._request, [] if table.are_records else list(table.places(name))
        if len(places) > 1:
            raise DataError(
                f"{request.where} has {len(places)} columns called {name!r} "
                f"(numbers {listed(place.column for place in places)}, from 0); rename all but one"
            )
        cells = table.cells(name, is_text)
        if not places and name in request.partition:
            cells = [request.partition[name] if is_missing(cell) else cell for cell in cell_list(cells)]
        elif not places and not table.are_records:
            raise request.missing(name, table.header)
        if table.size and self._instead.get(name, []) is not None:
            self._instead[name] = table.field_names(name) if kinds_of(cells) == {type(ABSENT)} else None
        return cells


def _count_without(columns: Sequence[Cells]) -> int:
    """Of the records that have none of these fields."""
    if not all(type(ABSENT) in kinds_of(cells) for cells in columns):
        return 0
    return sum(all(cell is ABSENT for cell in row) for row in zip(*map(cell_list, columns), strict=True))


def joined_texts(columns: Sequence[Cells], where: str) -> _core.Texts:
    """The blank line between a row's parts ends a sentence."""
    parts = [to_texts(cells, where) for cells in columns]
    if len(parts) == 1:
        return parts[0]
    return _core.Texts(["\n\n".join(filter(None, row)) for row in zip(*map(cell_list, parts), strict=True)])


def to_texts(cells: Cells, where: str) -> _core.Texts:
    """A missing text is an empty one, and a number is its spelling."""
    try:
        return cells if isinstance(cells, _core.Texts) else _core.Texts(cell_list(cells))
    except (TypeError, ValueError):
        return _core.Texts([_to_text(cell, where) for cell in cell_list(cells)])


def _to_text(cell: object, where: str) -> str:
    if isinstance(cell, (*SEVERAL, dict)):
        advice = FIELD_ADVICE * isinstance(cell, dict)
        raise DataError(f"{where}: a text must be a string, not {quoted(cell)}{advice}")
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    return "" if is_missing(cell) else str(cell)
