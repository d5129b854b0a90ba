"""The aspects' keywords against the corpus."""

import logging
from collections.abc import Iterable

from pyaan import _core
from pyaan.aan.task import Task
from pyaan.errors import DataError
from pyaan.runtime.messages import listed, warn

logger = logging.getLogger(__name__)


def words_of(keywords: Iterable[str]) -> list[str]:
    """A word that ends in a star keeps it: that entry of the vocabulary stands for its unknown forms."""
    return [word for keyword in keywords for word in _core.keyword_words(keyword, True)]


def report_matches(task: Task, matches: list[int]) -> dict[str, dict[str, int]]:
    """How often each keyword of each aspect occurs. An aspect that no text mentions is refused."""
    counts = iter(matches)
    report = {aspect: {word: next(counts) for word in words} for aspect, words in task.keywords.items()}
    for aspect, found in report.items():
        if not any(found.values()):
            raise DataError(
                f"no text has a keyword of {aspect!r} ({listed(found, 5)}): "
                "keywords match whole words, in any letter case, unless they end in *"
            )
        logger.info("keywords of %r: %s", aspect, ", ".join(f"{word} {n:,}" for word, n in found.items()))
        unmatched = [word for word, count in found.items() if not count]
        if unmatched and aspect in (*task.labelled, *task.targets):
            warn(f"some keywords of {aspect!r} match no text: {listed(unmatched, 5)}")
    return report
