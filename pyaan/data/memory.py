"""Data in memory: lists, arrays, frames, Hugging Face datasets and generators.

Frame libraries are recognised by their types' modules, so that none is ever imported here.
"""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

import numpy as np

from pyaan import _core
from pyaan.data.columns import NO_SOFT_LABELS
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
        return _read_frame(data, header, request)
    elif not request.columns and _is_arrow_backed(data):
        return _read_texts(data, request)
    else:
        return _read_iterable(as_list(data, request.where) if hasattr(data, "__array__") else data, request)
    from pyaan.data.readers.arrow import read_batches

    return read_batches(data, request, schema)


def as_texts(texts: Any, where: str) -> _core.Texts | None:
    """A flat sequence of texts as one batch, or None for any other kind of data."""
    if isinstance(texts, np.ndarray) and not texts.dtype.names:
        texts = as_list(texts, where)
    is_flat = isinstance(texts, list | tuple) and (not texts or isinstance(texts[0], str))
    return to_texts(texts, where) if is_flat or isinstance(texts, _core.Texts) else None


def as_list(values: Any, name: str) -> list[Any]:
    """The cells of an in-memory column."""
    if isinstance(values, set | frozenset | Mapping | bytes | str) or not isinstance(values, Iterable):
        raise DataError(f"{name} must be a sequence with one item per text, not {quoted(values)}")
    if _library(values) == "datasets" and type(_feature(values)).__name__ == "ClassLabel":
        return [None if cell == -1 else cell for cell in values]
    if len(shape := tuple(getattr(values, "shape", (0,)))) != 1:
        if shape[1:] != (1,) or hasattr(values, "toarray"):
            raise DataError(f"{name} must be one-dimensional, not of shape {shape}")
        values = np.asarray(values)[:, 0]
    if str(getattr(values, "dtype", "")) in ("float32", "float16"):
        return list(np.asarray(values))  # tolist would widen 0.1 to 0.10000000149
    method = next((name for name in ("to_pylist", "tolist", "to_list") if hasattr(values, name)), None)
    return list(getattr(values, method)() if method else values)


def rows_of_matrix(matrix: Any, name: str) -> list[set[Any]]:
    """The labels in each row of an array, a sparse matrix or a frame that has a 0/1 column for each."""
    cells = matrix.tocsr() if hasattr(matrix, "tocsr") else np.asarray(matrix)
    has_gaps = hasattr(matrix, "isna") and matrix.isna().any(axis=None)
    if has_gaps or (cells != 0).sum() != (cells == 1).sum():
        raise DataError(
            f"{name} has the shape {tuple(matrix.shape)}, so it must hold only 0 and 1, with a column per "
            "label; otherwise give a label, or a list of labels, for each text. "
            f"If these are probabilities: {NO_SOFT_LABELS}"
        )
    names = list(getattr(matrix, "columns", range(matrix.shape[1])))
    found: list[set[Any]] = [set() for _ in range(matrix.shape[0])]
    for row, column in np.transpose(cells.nonzero()).tolist():
        found[row].add(names[column])
    return found


def _library(data: object) -> str:
    modules = (kind.__module__.partition(".")[0] for kind in type(data).__mro__)
    return next((module for module in modules if module in ("pandas", "polars", "pyarrow", "datasets")), "")


def _feature(column: Any) -> Any:
    """Hugging Face's type of a column. That of a streamed one is known only to its data set."""
    features = getattr(column.source, "features", None)
    return features.get(column.column_name) if isinstance(features, Mapping) else None


def _header(data: Any, request: Request) -> list[Any] | None:
    """The columns of a frame, a mapping, a structured array or a matrix."""
    if _library(data) == "polars" and hasattr(data, "collect_schema"):
        return list(data.collect_schema())
    if isinstance(data, Mapping) or (_library(data) == "pandas" and data.ndim == 2):
        return list(data)
    if isinstance(data, np.ndarray) and data.ndim == 2 and request.by_number:
        return list(range(data.shape[1]))
    return list(data.dtype.names) if isinstance(data, np.ndarray) and data.dtype.names else None


def _read_frame(data: Any, header: list[Any], request: Request) -> Iterator[Table]:
    wanted = request.wanted(header)
    if _library(data) == "polars":
        data = data.lazy().select([header[i] for i in wanted]).collect()
    elif _library(data) == "pandas":
        if not wanted and header == list(range(len(header))):
            rows = data.head(HEADER_SEARCH_ROWS).to_numpy().tolist()
            raise request.missing(request.names[0], header, advice_on_numbers(rows, request))
        return _read_columns(header, {i: data.iloc[:, i] for i in wanted}, request.where)
    elif isinstance(data, np.ndarray):
        data = data.T
    return _read_columns(header, {i: data[header[i]] for i in wanted}, request.where)


def _is_arrow_backed(column: Any) -> bool:
    if _library(column) == "pandas":
        return hasattr(getattr(column, "array", None), "_pa_array")
    return _library(column) == "pyarrow" or (_library(column) == "polars" and str(column.dtype) == "String")


def _read_columns(header: list[Any], columns: dict[int, Any], where: str) -> Iterator[Table]:
    for i, column in columns.items():
        if not _is_arrow_backed(column):
            columns[i] = as_list(column, f"column {header[i]!r} of {where}")
    if all(isinstance(column, list) for column in columns.values()):
        return tables_of_columns(header, columns, where, lambda cells, _: cells)
    from pyaan.data.readers.arrow import as_arrow, cells_of

    return tables_of_columns(header, {i: as_arrow(c) for i, c in columns.items()}, where, cells_of)


def _read_texts(texts: Any, request: Request) -> Iterator[Table]:
    """They are the first of the requested columns of text, and any others are empty."""
    empty = {i: [""] * len(texts) for i in range(1, len(request.texts))}
    return _read_columns(list(request.texts), {0: texts, **empty}, request.where)


def _read_iterable(data: Any, request: Request) -> Iterator[Table]:
    """Items are texts, mappings, or (text, label) pairs."""
    if isinstance(data, set | frozenset | bytes) or not isinstance(data, Iterable | _core.Texts):
        kinds = "a path, a list of texts, a table or a generator"
        raise DataError(f"cannot read data of type {type(data).__name__}; give {kinds}")
    items = iter(data.tolist() if isinstance(data, _core.Texts) else data)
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
