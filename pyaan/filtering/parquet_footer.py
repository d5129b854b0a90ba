"""A Parquet file's footer, by which an output gets exactly its input's schema.

Arrow converts some types as it reads, such as Spark's timestamps, and forgets others, such as intervals. So it
is shown a footer in which all that it would convert is plain bytes, and the output gets the true one back.
"""

import io
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from pyaan.filtering import thrift
from pyaan.filtering.thrift import BINARY, I32, LIST, STRUCT, Struct

# The numbers of parquet.thrift.
_SCHEMA, _ROW_GROUPS, _KEY_VALUES = 2, 4, 5  # FileMetaData
_TYPE, _LENGTH, _NAME, _CHILDREN, _CONVERTED, _SCALE, _PRECISION, _LOGICAL = 1, 2, 4, 5, 6, 7, 8, 10
_CHUNKS, _CHUNK_METADATA = 1, 3  # RowGroup, ColumnChunk
_PATH, _CODEC, _STATISTICS = 3, 4, 12  # ColumnMetaData
_INT32, _INT64, _INT96, _FIXED_BYTES = 1, 2, 3, 7  # Type
_UTF8, _STRING, _DECIMAL = 0, 1, 5  # ConvertedType, LogicalType, and both
_CODECS = {0: "none", 1: "snappy", 2: "gzip", 4: "brotli", 5: "lz4", 6: "zstd", 7: "lz4"}
_MAGIC = b"PAR1"


class Node(NamedTuple):
    path: list[bytes]
    element: Struct

    @property
    def is_leaf(self) -> bool:
        return not _value(self.element, _CHILDREN)


class Footer:
    def __init__(self, file: Any) -> None:
        file.seek(-8, io.SEEK_END)
        size = int.from_bytes(file.read(4), "little")
        self.start = file.seek(-8 - size, io.SEEK_END)
        self._fields = thrift.decode(file.read(size))
        self._root, *elements = _items(self._fields, _SCHEMA)
        rest = iter(elements)
        #: For each top-level column, its elements.
        self.columns = [list(_nodes(element, rest, [])) for element in rest]
        pairs = _items(self._fields, _KEY_VALUES)
        self.metadata: dict[bytes, bytes] = {_value(pair, 1): _value(pair, 2) or b"" for pair in pairs}

    def codecs(self) -> dict[bytes, str]:
        """By the top-level columns' names."""
        chunks = next(self._chunks(), [])
        return {_items(chunk, _PATH)[0]: _CODECS.get(_value(chunk, _CODEC), "snappy") for chunk in chunks}

    def leaves(self) -> list[Node]:
        return [node for column in self.columns for node in column if node.is_leaf]

    def as_stored(self) -> bytes:
        """A file of only this footer, less the types that Arrow would convert and the schema that it keeps."""
        plain = [
            [node._replace(element=_as_stored(node.element)) for node in nodes] for nodes in self.columns
        ]
        return _MAGIC + self._with(plain, {})

    def restored(self, original: "Footer", new: Collection[int], metadata: Mapping[bytes, bytes]) -> bytes:
        """The end of a file whose columns, but for the `new`, were copied from the original."""
        columns = [nodes if i in new else original.columns[i] for i, nodes in enumerate(self.columns)]
        self._root[_NAME] = original._root[_NAME]
        return self._with(columns, metadata)

    def _with(self, columns: list[list[Node]], metadata: Mapping[bytes, bytes]) -> bytes:
        nodes = [node for column in columns for node in column]
        leaves = list(zip(self.leaves(), (node for node in nodes if node.is_leaf), strict=True))
        for chunks in self._chunks():
            for chunk, (before, after) in zip(chunks, leaves, strict=True):
                chunk[_TYPE], chunk[_PATH] = after.element[_TYPE], (LIST, (BINARY, after.path))
                if _order(before.element) != _order(after.element):
                    chunk.pop(_STATISTICS, None)
        pairs = [{1: (BINARY, key), 2: (BINARY, value)} for key, value in metadata.items()]
        fields = self._fields | {
            _SCHEMA: (LIST, (STRUCT, [self._root, *(node.element for node in nodes)])),
            _KEY_VALUES: (LIST, (STRUCT, pairs)),
        }
        if not pairs:
            del fields[_KEY_VALUES]
        data = thrift.encode(fields)
        return data + len(data).to_bytes(4, "little") + _MAGIC

    def _chunks(self) -> Iterator[list[Struct]]:
        for group in _items(self._fields, _ROW_GROUPS):
            yield [_value(chunk, _CHUNK_METADATA) for chunk in _items(group, _CHUNKS)]


def _nodes(element: Struct, rest: Iterator[Struct], above: list[bytes]) -> Iterator[Node]:
    yield (node := Node([*above, _value(element, _NAME)], element))
    for _ in range(_value(element, _CHILDREN) or 0):
        yield from _nodes(next(rest), rest, node.path)


def _as_stored(element: Struct) -> Struct:
    if _value(element, _TYPE) == _INT96:
        return element | {_TYPE: (I32, _FIXED_BYTES), _LENGTH: (I32, 12)}
    if _value(element, _CONVERTED) == _DECIMAL or _DECIMAL in (_value(element, _LOGICAL) or {}):
        return {
            n: field for n, field in element.items() if n not in (_CONVERTED, _SCALE, _PRECISION, _LOGICAL)
        }
    return element


def _order(element: Struct) -> object:
    """What decides a column's least and greatest value. Arrow keeps the sign of whole numbers."""
    if _value(element, _TYPE) in (_INT32, _INT64):
        return None
    converted, logical = _value(element, _CONVERTED), set(_value(element, _LOGICAL) or ())
    is_text = converted == _UTF8 or _STRING in logical  # Older writers give only the first.
    return "text" if is_text else (_value(element, _TYPE), converted, logical)


def _value(struct: Struct, number: int) -> Any:
    return struct[number][1] if number in struct else None


def _items(struct: Struct, number: int) -> list[Any]:
    return struct[number][1][1] if number in struct else []
