"""What the tests of reading share."""

from pathlib import Path

from pyaan.data import open_dataset
from pyaan.data.names import named


def read(data, text="text", label="label", **options):
    """Each row's text, with None, its label or a list of them."""
    chunks = open_dataset(data, text=text, columns={"label": named(label)}, **options).chunks()
    return [row for c in chunks for row in zip(c.texts.tolist(), c.columns["label"].tolist(), strict=True)]


def texts_of(data, **options):
    return [text for chunk in open_dataset(data, **options).chunks() for text in chunk.texts.tolist()]


def save(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(path)
