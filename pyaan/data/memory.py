"""Data in memory: lists, arrays, frames, Hugging Face datasets and generators.

Frame libraries are recognised by their types' modules, so that none is ever imported here.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np

from pyaan import _core
from pyaan.data.headers import HEADER_SEARCH_ROWS
from pyaan.data.records import read_records
from pyaan.data.request import RawChunk, Request, rows_per_chunk, to_texts
from pyaan.errors import DataError, MissingColumnError
from pyaan.runtime.messages import quoted

_SAMPLE_ROWS = 64


def read_memory(data: Any, request: Request) -> Iterator[RawChunk]:
    request = replace(request, instead={})
    yield from _read(data, request)
    request.check_fields()


def _read(data: Any, request: Request) -> Iterator[RawChunk]:
    library, where = _library(data), request.where
    if library == "datasets" and hasattr(data, "features"):
        return _read_hugging_face(data, request)
    if library == "pyarrow" and hasattr(data, "schema"):
        from pyaan.data.readers.arrow import read_batches

        if hasattr(data, "to_batches") and not hasattr(data, "column"):  # a data set of several files
            data = data.to_batches()
        return read_batches([data] if hasattr(data, "column") else data, request)
    if (header := _header(data, request)) is not None:
        is_nameless = _library(data) == "pandas" and header == list(range(len(header)))
        request = request.fitted(
            header, data.head(HEADER_SEARCH_ROWS).to_numpy().tolist() if is_nameless else ()
        )
        return _read_columns(
            _table_columns(data, header, [place.column for place in request.places]), request
        )
    if library in ("pandas", "polars", "pyarrow", "numpy") and hasattr(data, "__len__"):
        data = _one_dimensional(data, where)
        if not request.columns and _is_arrow_backed(data):
            return _read_columns([data], Request(where, ("text",)).fitted(["text"]))
        data = as_list(data, where)
    return _read_iterable(data, request)


def as_texts(texts: Any, where: str) -> _core.Texts | None:
    """A flat sequence of texts as one batch, or None for any other kind of data."""
    if isinstance(texts, _core.Texts):
        return texts
    if isinstance(texts, np.ndarray) and not texts.dtype.names:
        texts = as_list(texts, where)
    if isinstance(texts, list | tuple) and (not texts or isinstance(texts[0], str)):
        return to_texts(texts if isinstance(texts, list) else list(texts), where)
    return None


def as_list(values: Any, name: str) -> list[Any]:
    """The cells of an in-memory column."""
    if isinstance(values, list):
        return values
    if isinstance(values, set | frozenset | Mapping | bytes | str) or not isinstance(values, Iterable):
        raise DataError(f"{name} must be a sequence with one item per text, not {quoted(values)}")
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


def _table_columns(data: Any, header: list[Any], numbers: list[int]) -> list[Any]:
    if _library(data) == "pandas":
        return [data.iloc[:, i] for i in numbers]
    if isinstance(data, np.ndarray) and not data.dtype.names:
        return [data[:, i] for i in numbers]
    if hasattr(data, "collect"):
        data = data.select(list(dict.fromkeys(header[i] for i in numbers))).collect()
    return [data[header[i]] for i in numbers]


def _is_arrow_backed(column: Any) -> bool:
    if _library(column) == "pandas":
        return hasattr(getattr(column, "array", None), "_pa_array")
    return _library(column) == "pyarrow" or (_library(column) == "polars" and str(column.dtype) == "String")


def _read_columns(columns: list[Any], request: Request) -> Iterator[RawChunk]:
    texts: Any
    texts, *others = columns
    names = [f"column {name!r} of {request.where}" for name in request.names]
    lists = [as_list(column, name) for column, name in zip(others, names[1:], strict=True)]
    in_arrow = _is_arrow_backed(texts)
    texts = texts if in_arrow else as_list(texts, names[0])
    for cells, name in zip(lists, names[1:], strict=True):
        if len(cells) != len(texts):
            raise DataError(f"{name} has {len(cells):,} rows, but there are {len(texts):,} texts")
    if not in_arrow:
        step = rows_per_chunk(texts[:: len(texts) // _SAMPLE_ROWS + 1])
        for start in range(0, len(texts), step):
            yield request.chunk([c[start : start + step] for c in (texts, *lists)])
        return

    import pyarrow

    from pyaan.data.readers.arrow import read_arrays

    if _library(texts) != "pyarrow":
        texts = texts.to_arrow() if _library(texts) == "polars" else pyarrow.array(texts)
    yield from read_arrays([texts, *lists], request)


def _read_hugging_face(data: Any, request: Request) -> Iterator[RawChunk]:
    from pyaan.data.readers.arrow import read_batches

    described = data.features and data.features.arrow_schema.metadata
    tables = data.with_format("arrow").iter(batch_size=8192)
    return read_batches((table.replace_schema_metadata(described) for table in tables), request)


def _read_iterable(data: Any, request: Request) -> Iterator[RawChunk]:
    """Items are texts, mappings, or (text, label) pairs."""
    if isinstance(data, _core.Texts):
        data = data.tolist()
    if isinstance(data, set | frozenset | bytes) or not isinstance(data, Iterable):
        raise DataError(
            f"cannot read data of type {type(data).__name__}; "
            "give a path, a list of texts, a table or a generator"
        )
    batches = _batches(data)
    first = next(batches, None)
    if first is None:
        return
    batches = chain([first], batches)
    # A named tuple's names outrank the numbers that a model remembers.
    is_numbered = request.by_number and not (request.usual_texts and hasattr(first[0], "_asdict"))
    if isinstance(first[0], Mapping) or (isinstance(first[0], tuple | list) and is_numbered):
        yield from read_records(batches, request)
    elif isinstance(first[0], tuple):
        named = ([_named(item, request) for item in batch] for batch in batches)
        yield from read_records(named, request)
    else:
        if others := [name for name in request.columns if name not in request.texts]:
            raise MissingColumnError(
                f"{request.where} is a sequence of texts, which has no column {others[0]!r}; "
                "pass those values beside the texts, or pass a table"
            )
        request = replace(request, texts=request.texts[:1])
        for batch in batches:
            yield request.chunk_of_fields([batch] * len(request.names))


def _named(item: Any, request: Request) -> Mapping[Any, Any]:
    if hasattr(item, "_asdict"):
        return dict(item._asdict())
    if not isinstance(item, tuple) or len(item) != 2 or not isinstance(item[0], str | None):
        raise DataError(f"{request.where}: expected a (text, label) pair, not {quoted(item)}")
    return {request.texts[0]: item[0], "label": item[1]}


def _batches(items: Iterable[Any]) -> Iterator[list[Any]]:
    iterator = iter(items)
    while batch := list(islice(iterator, _SAMPLE_ROWS)):
        sample: Sequence[Any] = [item if isinstance(item, str) else str(item) for item in batch]
        batch += islice(iterator, max(0, rows_per_chunk(sample) - len(batch)))
        yield batch
