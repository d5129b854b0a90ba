"""Static word vectors from a sentence-transformers model, each computed once and kept on disk."""

from __future__ import annotations

import hashlib
import logging
import os
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyaan.errors import FileError, SettingsError
from pyaan.runtime.machine import torch_thread_count
from pyaan.runtime.messages import warn

logger = logging.getLogger(__name__)

Vectors = dict[str, NDArray[np.float32]]

# `rank` orders the model's own common words, and is null for words that a user brought.
_SCHEMA = "create table if not exists words (word text primary key, rank int, vector blob)"
_PROBES = 32  # words


def encode_words(name: str, words: Sequence[str], common: int) -> tuple[Vectors, list[str]]:
    """The vectors of the model's `common` most frequent words and of `words`, each encoded alone; and the former.

    The model is loaded only if the cache lacks a word.
    """
    try:
        path = _cache_path(name)
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # The words of a user's texts end up here, and the folder may be older and open to all.
        path.touch(0o600)
        path.chmod(0o600)
        with closing(sqlite3.connect(path, timeout=60)) as cache:
            return _through_cache(cache, name, words, common)
    except FileError:
        raise
    except (OSError, sqlite3.Error) as error:
        warn(f"cannot use the cache of word vectors in {_cache_folder()}: {error}")
    with closing(sqlite3.connect(":memory:")) as cache:
        return _through_cache(cache, name, words, common)


def _cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "pyaan")


def _cache_path(name: str) -> Path:
    identity: list[object] = [name]
    if Path(name).is_dir():  # a folder may be overwritten by further fine-tuning
        files = sorted(path for path in Path(name).rglob("*") if path.is_file())
        identity += [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    digest = hashlib.sha256(repr(identity).encode()).hexdigest()[:16]
    return _cache_folder() / f"{Path(name).name}-{digest}.sqlite"


def _through_cache(
    cache: sqlite3.Connection, name: str, words: Sequence[str], common: int
) -> tuple[Vectors, list[str]]:
    cache.execute(_SCHEMA)
    stored = {word for (word,) in cache.execute("select word from words")}
    if not stored or not stored.issuperset(words):
        model = _load(name)
        if stored and not _agrees(model, cache):
            logger.info("%s has changed since its vectors were cached", name)
            stored.clear()
        frequent = [] if stored else _whole_words(model.tokenizer, common)
        ranks = {word: rank for rank, word in enumerate(frequent)}
        missing = [word for word in dict.fromkeys([*frequent, *words]) if word not in stored]
        logger.info("encoding %d words with %s; the result is cached", len(missing), name)
        vectors = model.encode(missing, batch_size=256, show_progress_bar=False)
        with cache:
            if not stored:
                cache.execute("delete from words")
            cache.executemany(
                "insert or ignore into words values (?, ?, ?)",
                (
                    (word, ranks.get(word), vector.astype("<f4").tobytes())
                    for word, vector in zip(missing, vectors, strict=True)
                ),
            )
    wanted = set(words)
    rows = [
        row
        for row in cache.execute("select * from words order by rank")
        if row[1] is not None or row[0] in wanted
    ]
    found = {word: np.frombuffer(vector, dtype="<f4") for word, _, vector in rows}
    return found, [word for word, rank, _ in rows if rank is not None]


def _agrees(model: Any, cache: sqlite3.Connection) -> bool:
    """Whether it still gives the cached vectors. A name on the hub can come to mean other weights."""
    words, blobs = zip(*cache.execute("select word, vector from words limit ?", [_PROBES]), strict=True)
    cached = np.frombuffer(b"".join(blobs), "<f4")
    now = model.encode(list(words), show_progress_bar=False).astype(np.float32).ravel()
    # Rounding depends on a word's neighbours in its batch.
    return len(now) == len(cached) and bool(np.linalg.norm(now - cached) <= 0.01 * np.linalg.norm(cached))


def _load(name: str) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError as error:
        raise SettingsError(
            f"vectors={name!r} is no .vec file, and reading it as a sentence encoder needs "
            "sentence-transformers: pip install sentence-transformers"
        ) from error
    import torch

    torch.set_num_threads(torch_thread_count(torch.get_num_threads()))
    try:
        return SentenceTransformer(name, device="cpu")  # It would take any GPU that it finds.
    except Exception as error:  # the hub client and the loaders share no error type
        cause = str(error).strip().partition("\n")[0]
        raise FileError(f"cannot load the sentence-transformers model {name!r}: {cause}") from error


def _whole_words(tokenizer: Any, count: int) -> list[str]:
    """The lower-case words that are one token each. Tokenizers number frequent words first."""
    ids = tokenizer.get_vocab()
    words: dict[str, None] = {}
    for token in sorted(ids, key=ids.get):
        word = token.lstrip("Ġ▁")  # how byte-pair and SentencePiece models mark a word's start
        if word.isalpha() and word.islower() and _is_one_token(tokenizer, word):
            words[word] = None
            if len(words) == count:
                break
    return list(words)


def _is_one_token(tokenizer: Any, word: str) -> bool:
    encoded = tokenizer.encode(f" {word}", add_special_tokens=False)
    return len(encoded) == 1
