"""Thrift's compact protocol, as far as a Parquet file's footer needs it. Unknown fields pass through."""

import io
from typing import Any

I32, BINARY, LIST, STRUCT = 5, 8, 9, 12
_BOOLEANS, _INTEGERS = (1, 2), (4, 5, 6)  # A field that is a boolean has its value in its type.
_WIDTHS = {1: 1, 2: 1, 3: 1, 7: 8}  # of what stays bytes

#: By each field's number, its type and its value. A list's value is its items' type and the items.
Struct = dict[int, tuple[int, Any]]


def decode(data: bytes) -> Struct:
    struct: Struct = _read(io.BytesIO(data), STRUCT)
    return struct


def encode(value: Any, kind: int = STRUCT) -> bytes:
    if kind in _INTEGERS:
        return _varint(value << 1 ^ value >> 63)
    if kind in _WIDTHS:
        return bytes(value)
    if kind == BINARY:
        return _varint(len(value)) + bytes(value)
    if kind == LIST:
        kind, items = value
        head = bytes([min(len(items), 15) << 4 | kind]) + (_varint(len(items)) if len(items) >= 15 else b"")
        return head + b"".join(encode(item, kind) for item in items)
    parts, last = [], 0
    for number, (kind, field) in sorted(value.items()):
        is_near = 0 < number - last < 16
        parts.append(bytes([number - last << 4 | kind]) if is_near else bytes([kind]) + encode(number, I32))
        parts.append(b"" if kind in _BOOLEANS else encode(field, kind))
        last = number
    return b"".join(parts) + b"\0"


def _read(source: io.BytesIO, kind: int) -> Any:
    if kind in _INTEGERS:
        number = _read_varint(source)
        return number >> 1 ^ -(number & 1)
    if kind in _WIDTHS or kind == BINARY:
        return source.read(_WIDTHS.get(kind) or _read_varint(source))
    if kind == LIST:
        size, kind = divmod(source.read(1)[0], 16)
        return kind, [_read(source, kind) for _ in range(size if size < 15 else _read_varint(source))]
    if kind != STRUCT:
        raise ValueError(f"its footer has a field of type {kind}")
    struct, number = {}, 0
    while head := source.read(1)[0]:
        step, kind = divmod(head, 16)
        number = number + step if step else _read(source, I32)
        struct[number] = kind, None if kind in _BOOLEANS else _read(source, kind)
    return struct


def _read_varint(source: io.BytesIO) -> int:
    number = shift = 0
    while (byte := source.read(1)[0]) > 127:
        number, shift = number | (byte & 127) << shift, shift + 7
    return number | byte << shift


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
