"""What a reader is asked for."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pyaan.data.names import Name, Named, places_of
from pyaan.data.table import Table, batched, table_of_records
from pyaan.errors import DataError, MissingColumnError
from pyaan.runtime.messages import listed, quoted


@dataclass(frozen=True)
class Request:
    """The names of the columns, and the options of `Files`. Optional names give way to "text" and "label"."""

    where: str  # the data's name, for messages
    text: Named = Named(("text",))  # noqa: RUF009
    label: Named = Named(())  # noqa: RUF009
    others: tuple[Name, ...] = ()
    encoding: str | None = None
    format: str | None = None
    delimiter: str | None = None
    sheet: str | None = None
    label_prefix: str = ""
    label_separator: str | None = None
    partition: Mapping[Name, Any] = field(default_factory=dict)  # columns that a file's path gives

    @property
    def texts(self) -> tuple[Name, ...]:
        """The names of the texts in data that has no names of its own."""
        return ("text",) if self.text.optional else self.text.names

    @property
    def columns(self) -> list[Name]:
        """The same for the other columns that the data must have."""
        labels = ("label",) if self.label.optional else self.label.names
        return [name for name in labels + self.others if name not in self.partition]

    @property
    def names(self) -> list[Name]:
        return [n for n in self.text.names + self.label.names + self.others if n not in self.partition]

    @property
    def sought(self) -> list[Name]:
        """Every name that may come to be read, with the texts' first."""
        names = [*self.text.names, *self.texts, *self.label.names, *self.columns, *self.others]
        return list(dict.fromkeys(names))

    @property
    def by_number(self) -> bool:
        """Whether data without a header can be read."""
        return all(isinstance(name, int) for name in self.names)

    def wanted(self, header: Sequence[object]) -> list[int]:
        """The numbers of the columns that may come to be read."""
        return list(dict.fromkeys(column for name in self.sought for column, _ in places_of(header, name)))

    def missing(self, name: Name, present: Iterable[object], advice: str = "") -> DataError:
        names = listed((cell for cell in present if cell not in (None, "")), 30)
        advice += ". If spaces part its columns, give the delimiter ' '" * (present == range(1))
        return MissingColumnError(f"{self.where} has no column {name!r}; its columns are {names}{advice}")


def read_records(records: Iterable[Any], request: Request) -> Iterator[Table]:
    """A record is a mapping or a bare text."""

    def as_mapping(record: object) -> Mapping[Any, Any]:
        if isinstance(record, Mapping):
            return record
        if isinstance(record, str | None):
            return dict.fromkeys(request.texts) | {request.texts[0]: record}
        if isinstance(record, list | tuple) and request.by_number:
            return dict(enumerate(record))
        raise DataError(f"{request.where}: expected a text or an object, not {quoted(record)}")

    for batch in batched(records):
        yield table_of_records(batch if set(map(type, batch)) == {dict} else list(map(as_mapping, batch)))
