"""Data in memory: lists, arrays, frames, Hugging Face datasets and generators.

Frame libraries are recognised by their types' modules, so that none is ever imported here.
"""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

import numpy as np

from pyaan import _core
from pyaan.data.headers import HEADER_SEARCH_ROWS, advice_on_numbers
from pyaan.data.request import Request, read_records
from pyaan.data.selection import to_texts
from pyaan.data.table import Table, batched, tables_of_columns
from pyaan.errors import DataError, MissingColumnError
from pyaan.runtime.messages import quoted


def read_memory(data: Any, request: Request) -> Iterator[Table]:
    library, schema = _library(data), None
    if library == "datasets" and hasattr(data, "iter"):
        schema = data.features.arrow_schema if data.features else None
        data = data.with_format("arrow").iter(batch_size=8192)
    elif library == "pyarrow" and hasattr(data, "schema"):
        is_whole = hasattr(data, "column")  # and not a reader, or a data set of several files
        data = [data] if is_whole else data.to_batches() if hasattr(data, "to_batches") else data
    elif (header := _header(data, request)) is not None:
        if library == "pandas" and header == list(range(len(header))) and not request.wanted(header):
            rows = data.head(HEADER_SEARCH_ROWS).to_numpy().tolist()
            raise request.missing(request.names[0], header, advice_on_numbers(rows, request))
        return _read_columns(header, _columns(data, header, request.wanted(header)), request.where)
    elif library in ("pandas", "polars", "pyarrow", "numpy") and hasattr(data, "__len__"):
        data = _one_dimensional(data, request.where)
        if not request.columns and _is_arrow_backed(data):
            return _read_texts(data, request)
        return _read_iterable(as_list(data, request.where), request)
    else:
        return _read_iterable(data, request)
    from pyaan.data.readers.arrow import read_batches

    return read_batches(data, request, schema)


def as_texts(texts: Any, where: str) -> _core.Texts | None:
    """A flat sequence of texts as one batch, or None for any other kind of data."""
    if isinstance(texts, _core.Texts):
        return texts
    if isinstance(texts, np.ndarray) and not texts.dtype.names:
        texts = as_list(texts, where)
    if isinstance(texts, list | tuple) and (not texts or isinstance(texts[0], str)):
        return to_texts(texts, where)
    return None


def as_list(values: Any, name: str) -> list[Any]:
    """The cells of an in-memory column."""
    if isinstance(values, list):
        return values
    if isinstance(values, set | frozenset | Mapping | bytes | str) or not isinstance(values, Iterable):
        raise DataError(f"{name} must be a sequence with one item per text, not {quoted(values)}")
    if type(getattr(values, "features", None)).__name__ == "ClassLabel":  # a column of Hugging Face's
        return [None if cell == -1 else cell for cell in values]
    values = _one_dimensional(values, name)
    if str(getattr(values, "dtype", "")) in ("float32", "float16"):
        return list(np.asarray(values))  # tolist would widen 0.1 to 0.10000000149
    for method in ("to_pylist", "tolist", "to_list"):
        if hasattr(values, method):
            return list(getattr(values, method)())
    return list(values)


def _library(data: object) -> str:
    known = ("pandas", "polars", "pyarrow", "datasets", "numpy")
    modules = (kind.__module__.partition(".")[0] for kind in type(data).__mro__)
    return next((module for module in modules if module in known), "")


def _one_dimensional(values: Any, name: str) -> Any:
    shape = tuple(getattr(values, "shape", (0,)))
    if len(shape) == 1:
        return values
    if len(shape) == 2 and shape[1] == 1 and not hasattr(values, "toarray"):
        return np.asarray(values)[:, 0]
    raise DataError(f"{name} must be one-dimensional, not of shape {shape}")


def _header(data: Any, request: Request) -> list[Any] | None:
    """The columns of a frame, a mapping, a structured array or a matrix."""
    if _library(data) == "polars" and hasattr(data, "collect"):
        return list(data.collect_schema().names())
    if _library(data) in ("pandas", "polars") and len(getattr(data, "shape", ())) == 2:
        return list(data.columns)
    if isinstance(data, np.ndarray) and data.dtype.names:
        return list(data.dtype.names)
    if isinstance(data, np.ndarray) and data.ndim == 2 and data.shape[1] > 1 and request.by_number:
        return list(range(data.shape[1]))
    return list(data) if isinstance(data, Mapping) else None


def _columns(data: Any, header: list[Any], numbers: list[int]) -> dict[int, Any]:
    if _library(data) == "pandas":
        return {i: data.iloc[:, i] for i in numbers}
    if isinstance(data, np.ndarray) and not data.dtype.names:
        return {i: data[:, i] for i in numbers}
    if hasattr(data, "collect"):
        data = data.select([header[i] for i in numbers]).collect()
    return {i: data[header[i]] for i in numbers}


def _is_arrow_backed(column: Any) -> bool:
    if _library(column) == "pandas":
        return hasattr(getattr(column, "array", None), "_pa_array")
    return _library(column) == "pyarrow" or (_library(column) == "polars" and str(column.dtype) == "String")


def _read_columns(header: list[Any], columns: dict[int, Any], where: str) -> Iterator[Table]:
    in_arrow = {i for i, column in columns.items() if _is_arrow_backed(column)}
    columns = {
        i: c if i in in_arrow else as_list(c, f"column {header[i]!r} of {where}") for i, c in columns.items()
    }
    if not in_arrow:
        return tables_of_columns(header, columns, where, lambda cells, _: cells)
    import pyarrow

    from pyaan.data.readers.arrow import cells_of

    for i in in_arrow:
        if (library := _library(columns[i])) != "pyarrow":
            columns[i] = columns[i].to_arrow() if library == "polars" else pyarrow.array(columns[i])
    return tables_of_columns(header, columns, where, cells_of)


def _read_texts(texts: Any, request: Request) -> Iterator[Table]:
    """They are the first of the requested columns of text, and any others are empty."""
    empty = {i: [""] * len(texts) for i in range(1, len(request.texts))}
    return _read_columns(list(request.texts), {0: texts, **empty}, request.where)


def _read_iterable(data: Any, request: Request) -> Iterator[Table]:
    """Items are texts, mappings, or (text, label) pairs."""
    if isinstance(data, _core.Texts):
        data = data.tolist()
    if isinstance(data, set | frozenset | bytes) or not isinstance(data, Iterable):
        raise DataError(
            f"cannot read data of type {type(data).__name__}; "
            "give a path, a list of texts, a table or a generator"
        )
    items = iter(data)
    for first in items:
        items = chain([first], items)
        # A named tuple's names outrank the numbers that a model remembers.
        is_numbered = request.by_number and not (request.text.optional and hasattr(first, "_asdict"))
        if isinstance(first, Mapping) or (isinstance(first, tuple | list) and is_numbered):
            return read_records(items, request)
        if isinstance(first, tuple):
            return read_records((_named(item, request) for item in items), request)
        if others := [name for name in request.columns if name not in request.texts]:
            raise MissingColumnError(
                f"{request.where} is a sequence of texts, which has no column {others[0]!r}; "
                "pass those values beside the texts, or pass a table"
            )
        return chain.from_iterable(_read_texts(batch, request) for batch in batched(items))
    return iter(())


def _named(item: Any, request: Request) -> Mapping[Any, Any]:
    if hasattr(item, "_asdict"):
        return dict(item._asdict())
    if not isinstance(item, tuple) or len(item) != 2 or not isinstance(item[0], str | None):
        raise DataError(f"{request.where}: expected a (text, label) pair, not {quoted(item)}")
    return {request.texts[0]: item[0], "label": item[1]}
