"""The schemas that libraries keep in a Parquet file's metadata, and believe over the file's own."""

import base64
import contextlib
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pyarrow as pa

_ARROW, _PANDAS, _SPARK = b"ARROW:schema", b"pandas", b"org.apache.spark.sql.parquet.row.metadata"
_AVRO = (b"parquet.avro.schema", b"avro.schema")  # Without these, Avro's readers follow the file.
_NAMES = {  # of each type that can be added, in pandas, NumPy, Spark and Hugging Face
    "double": ("float64", "float64", "double", "float64"),
    "int64": ("int64", "int64", "long", "int64"),
    "bool": ("bool", "bool", "boolean", "bool"),
    "string": ("unicode", "object", "string", "string"),
}
_UNREADABLE = (LookupError, TypeError, ValueError, AttributeError)


def index_to_write(
    metadata: Mapping[bytes, bytes], names: Sequence[str], rows: int
) -> tuple[str, range] | None:
    """pandas stores an index of evenly spaced numbers as a range, which holds only while no row is left out.

    One with no name just counts the rows, and a column for it would change the schema of nearly every file.
    """
    with contextlib.suppress(*_UNREADABLE):
        (index,) = json.loads(metadata[_PANDAS])["index_columns"]
        numbers = range(index["start"], index["stop"], index["step"])
        if index["name"] is not None and len(numbers) == rows:
            return "__index_level_0__" if str(index["name"]) in names else str(index["name"]), numbers
    return None


def with_fields(
    metadata: Mapping[bytes, bytes], fields: Sequence[Any], index: str | None
) -> dict[bytes, bytes]:
    """Each of `fields` is new, or replaces the one of its name. `index` names the one for pandas' range."""
    if not fields:
        return dict(metadata)
    changed = {key: value for key, value in metadata.items() if key not in _AVRO}
    editors: dict[bytes, Callable[[Any, Any], None]] = {
        _PANDAS: lambda about, field: _tell_pandas(about, field, field.name == index),
        _SPARK: _tell_spark,
        b"huggingface": _tell_hugging_face,
    }
    for key, tell in editors.items():
        with contextlib.suppress(*_UNREADABLE):
            about = json.loads(changed[key])
            for field in fields:
                tell(about, field)
            changed[key] = json.dumps(about).encode()
    if _ARROW in changed:
        schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(changed[_ARROW])))
        for field in fields:
            is_new = field.name not in schema.names
            schema = schema.append(field) if is_new else schema.set(schema.names.index(field.name), field)
        inner = with_fields(schema.metadata or {}, fields, index)
        changed[_ARROW] = base64.b64encode(schema.with_metadata(inner).serialize())
    return changed


def _tell_pandas(about: Any, field: Any, is_index: bool) -> None:
    name, (kind, dtype, *_) = field.name, _NAMES[str(field.type)]
    if is_index:
        name, about["index_columns"] = about["index_columns"][0]["name"], [field.name]
    elif [level["pandas_type"] for level in about.get("column_indexes", ())] != ["unicode"]:
        about["column_indexes"] = []  # pandas would try to make a number or a tuple of the new name.
    column = {
        "name": name,
        "field_name": field.name,
        "pandas_type": kind,
        "numpy_type": dtype,
        "metadata": None,
    }
    _put(about["columns"], column, "field_name")


def _tell_spark(about: Any, field: Any) -> None:
    column = {"name": field.name, "type": _NAMES[str(field.type)][2], "nullable": True, "metadata": {}}
    _put(about["fields"], column, "name")


def _tell_hugging_face(about: Any, field: Any) -> None:
    about["info"]["features"][field.name] = {"dtype": _NAMES[str(field.type)][3], "_type": "Value"}


def _put(columns: list[Any], column: dict[str, Any], key: str) -> None:
    place = next((i for i, other in enumerate(columns) if other.get(key) == column[key]), len(columns))
    columns[place : place + 1] = [column]
