"""The one way to name a column: by its name, by its number from 0, or as a field inside an object."""

import ast
import contextlib
import json
import numbers
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from pyaan.errors import SettingsError
from pyaan.runtime.messages import listed, quoted

Name = str | int


@dataclass(frozen=True)
class Named:
    """Names of columns, where a bare list would be the values of one."""

    names: tuple[Name, ...]
    optional: bool = False  # Data that lacks them is read as if none were named.

    def __repr__(self) -> str:
        return listed(self.names)


Names = Name | Sequence[Name] | Named


class _Default(str):
    pass


#: The default of `text=`. A model tells it from an explicit "text", and then tries its own columns first.
TEXT: str = _Default("text")


class Place(NamedTuple):
    column: int
    inner: str = ""  # the path on from there to a field of the column's objects


def is_name(value: object) -> bool:
    return isinstance(value, str | numbers.Integral)


def checked_names(given: object) -> tuple[Name, ...]:
    """One name or several, without repeats."""
    names: list[Any] = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    for name in names:
        if not is_name(name) or isinstance(name, bool) or (not isinstance(name, str) and name < 0):
            raise SettingsError(f"a column is named by a string, or by its number from 0, not {quoted(name)}")
    return tuple(dict.fromkeys(str(name) if isinstance(name, str) else int(name) for name in names))


def named(given: object) -> Named:
    if isinstance(given, Named):
        return given
    if not (names := checked_names(given)):
        raise SettingsError("a list of columns cannot be empty")
    return Named(names)


def if_present(given: object) -> Named:
    """For further data, such as a validation file, which need not be laid out as the training data is."""
    return Named(named(given).names, optional=True)


def header_key(name: object) -> str:
    """A column's name without its case, spacing or way of encoding accents."""
    text = unicodedata.normalize("NFKC", str(name)).casefold()
    return re.sub(r"[\s_\-\ufeff\u200b]+", "", text)


def all_places(header: Sequence[object], name: Name) -> Iterator[list[Place]]:
    """Best first: the columns of that very name, of nearly that name, and those that may hold it as a field."""
    text = str(name)
    cuts = [(text[:i], text[i + 1 :]) for i in range(len(text) - 2, 0, -1) if text[i] == "."]
    for outer, inner in [(name, ""), *cuts]:
        yield [Place(i, inner) for i, cell in enumerate(header) if cell == outer]
        key = header_key(outer)
        longest = 3 * len(text) + 80  # A row that is searched for the header may hold whole documents.
        others = ((i, str(cell)) for i, cell in enumerate(header) if cell is not None and cell != outer)
        yield [Place(i, inner) for i, cell in others if len(cell) < longest and header_key(cell) == key]


def places_of(header: Sequence[object], name: Name) -> list[Place]:
    """The best of those. A number that is no column's name is a place itself."""
    by_number = [Place(name)] if isinstance(name, int) and name < len(header) else []
    return next(filter(None, all_places(header, name)), by_number)


def literal(text: str, otherwise: Any) -> Any:
    """The value that JSON or Python writes so."""
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text)
    with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return ast.literal_eval(text)
    return otherwise
