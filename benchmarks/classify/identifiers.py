"""Language identification beside the quickest ready-made identifiers, on one thread."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import pyaan
from benchmarks import harness
from benchmarks.classify.accuracy import read

SETS = ("langid", "tatoeba_lid")


class Peer(NamedTuple):
    name: str
    codes: Iterable[str]
    identify: Callable[[str], Any]  # always with its best guess, as pyaan
    code_of: Callable[[Any], str]  # an answer


def peers() -> list[Peer]:
    import heliport
    import pycld2

    heli, cld2_codes = heliport.Identifier(), dict(pycld2.LANGUAGES)

    def cld2(text: str) -> Any:
        try:
            return pycld2.detect(text, isPlainText=True, bestEffort=True)
        except pycld2.error:  # It refuses control characters.
            return None

    return [
        Peer("heliport", heli.get_confidence_all(), partial(heli.identify, ignore_confidence=True), str),
        Peer(
            "CLD2",
            [cld2_codes[name] for name in pycld2.DETECTED_LANGUAGES],
            cld2,
            lambda answer: answer[2][0][1] if answer else "und",
        ),
    ]


@cache
def language(code: str) -> str | None:
    """One code for all its spellings: `cmn`, `zho_Hans` and `zh-Hant` are `zh`."""
    from langcodes import Language

    found = Language.get(code[:3].rstrip("-")).prefer_macrolanguage().language
    return "nb" if found == "no" else found


def shared_labels(labels: set[str], peer: Peer) -> set[str]:
    """Those of the peer's languages. Of one that comes in several scripts, only the usual script."""
    from langcodes import Language

    known, spellings = set(map(language, peer.codes)), Counter(label[:3] for label in labels)
    return {
        label
        for label in labels
        if language(label) in known
        and (spellings[label[:3]] == 1 or label[4:] == Language.get(language(label)).maximize().script)
    }


def compare(name: str, data: Path, rivals: list[Peer], rounds: int) -> None:
    model = pyaan.train(*read(data, name, "train"), threads=1)
    model.threads, test = 1, list(zip(*read(data, name, "test"), strict=True))
    for peer in rivals:
        shared = shared_labels({label for _, label in test}, peer)
        texts = [text for text, label in test if label in shared]
        truth = np.array([language(label) for _, label in test if label in shared])
        calls = {
            "peer": partial(each, peer.identify, texts),
            "each": partial(each, model.predict, texts),
            "list": partial(model.predict, texts),
        }
        answers = map(peer.code_of, calls["peer"]()), calls["list"]()
        accuracies = [100 * np.mean(truth == list(map(language, codes))) for codes in answers]
        micros = [1e6 * seconds / len(texts) for seconds in harness.race(calls, rounds).values()]
        harness.print_row(name, peer.name, len(set(truth)), *accuracies, *micros)


def each(identify: Callable[[str], Any], texts: list[str]) -> list[Any]:
    return list(map(identify, texts))


def main() -> None:
    args = harness.parser(__doc__, sets=SETS, data="required", threads=None, rounds=7).parse_args()
    speeds = "its µs a text", "pyaan's, one a call", "pyaan's, in a list"
    harness.print_head("set", "peer", "languages", "its accuracy", "pyaan's", *speeds)
    rivals = peers()
    for name in args.sets:
        compare(name, args.data, rivals, args.rounds)


if __name__ == "__main__":
    main()
