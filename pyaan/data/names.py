"""The one way to name a column: by its name, by its number from 0, or as a field inside an object."""

import ast
import contextlib
import json
import numbers
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

from pyaan.errors import SettingsError
from pyaan.runtime.messages import listed, quoted

Name = str | int
ABSENT: Any = object()  # in place of a field that an object lacks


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


def matching_columns(header: Sequence[object], name: Name) -> list[int]:
    """The columns called exactly `name` or, failing that, nearly."""
    exact = [i for i, cell in enumerate(header) if cell == name]
    if isinstance(name, int):
        return exact or [i for i, cell in enumerate(header) if cell == str(name)]
    key = header_key(name)
    return exact or [i for i, cell in enumerate(header) if cell is not None and header_key(cell) == key]


def places_of(header: Sequence[object], name: Name) -> list[Place]:
    """A column of that very name wins over a number's place, and over a field inside another column."""
    if columns := matching_columns(header, name):
        return [Place(column) for column in columns]
    if isinstance(name, int):
        return [Place(name)] if name < len(header) else []
    for outer, inner in _cuts(name):
        if columns := matching_columns(header, outer):
            return [Place(column, inner) for column in columns]
    return []


def fields_of(objects: Sequence[Any], name: Name) -> list[Any]:
    """The field of each object, or ABSENT. The objects need not spell or nest it alike."""
    if set(map(type, objects)) != {dict}:
        objects = [_as_object(cell) for cell in objects]
    cells = [item.get(name, ABSENT) for item in objects]
    if not any(cell is ABSENT for cell in cells):
        return cells
    keys = [key for key in dict.fromkeys(chain.from_iterable(objects)) if key != name]
    others = [[item.get(keys[i], ABSENT) for item in objects] for i in matching_columns(keys, name)]
    others += [
        fields_of(fields_of(objects, outer), inner)
        for outer, inner in _cuts(str(name))
        if matching_columns(keys, outer)
    ]
    for other in others:
        cells = [found if cell is ABSENT else cell for cell, found in zip(cells, other, strict=True)]
    return cells


def field_names(cell: object, prefix: str = "") -> Iterator[str]:
    """The dotted names of an object's fields, for messages."""
    for key, value in _as_object(cell).items():
        if isinstance(value, Mapping) and value and prefix.count(".") < 3:
            yield from field_names(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}"


def literal(text: str, otherwise: Any) -> Any:
    """The value that JSON or Python writes so."""
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text)
    with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return ast.literal_eval(text)
    return otherwise


def _cuts(name: str) -> list[tuple[str, str]]:
    """Each way to cut a name at a dot, the longest first part first."""
    return [(name[:i], name[i + 1 :]) for i in range(len(name) - 2, 0, -1) if name[i] == "."]


def _as_object(cell: object) -> Mapping[Any, Any]:
    """A list's items go by their numbers, and its objects' fields form lists. A cell may spell either out."""
    if isinstance(cell, str) and cell.startswith(("{", "[")):
        cell = literal(cell, None)
    if isinstance(cell, list | tuple) or getattr(cell, "ndim", 0) == 1:
        items: list[Any] = list(cell)  # type: ignore[call-overload]
        objects = [item for item in items if isinstance(item, Mapping)]
        keys = dict.fromkeys(chain.from_iterable(objects))
        return {key: [item.get(key) for item in objects] for key in keys} | dict(enumerate(items))
    return cell if isinstance(cell, Mapping) else {}
