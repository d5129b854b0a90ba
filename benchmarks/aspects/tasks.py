"""The four generated tasks on which the AAN's authors test their code, SYN1 to SYN4.

There are nine aspects. Labelled documents discuss 0 to 4 and have a label for 0; target documents discuss 4 to 8,
and 8 is wanted. Nearly all words for an opinion belong to one aspect alone, so little carries over by itself.
"""

from dataclasses import dataclass
from random import Random

LABELLED, TARGET = "aspect0", "aspect8"
LABELS = ("negative", "positive")
KEYWORDS = {f"aspect{aspect}": [f"a{aspect}name{name}" for name in range(10)] for aspect in range(9)}
_FILLER = [f"word{number}" for number in range(5000)]


@dataclass(frozen=True)
class Wording:
    shared: tuple[float, float] | None  # by label, the share of opinions in words that both sides may use
    telling: float = 0.0  # the share of an opinion's neighbours that give its sign away


TASKS = {
    "SYN1": Wording(None),  # no opinions: the label is the mention itself
    "SYN2": Wording((0.0, 0.2), 0.05),
    "SYN3": Wording((0.2, 0.2), 0.10),
    "SYN4": Wording((0.2, 0.2), 0.05),
}


@dataclass(frozen=True)
class _Side:
    aspects: range
    focus: int
    opinions: range  # the sides have half of these in common
    neighbours: range


_LABELLED_SIDE = _Side(range(5), 0, range(4), range(10))
_TARGET_SIDE = _Side(range(4, 9), 8, range(2, 6), range(3, 13))


def generate(task: str, size: int, seed: int = 0) -> tuple[dict, list[str], dict]:
    """A table of `size` labelled documents, as many target documents with no label, and a table of 2,000 to test."""
    random = Random(f"{task} {seed}")

    def table(side: _Side, rows: int) -> dict:
        signs = random.choices((0, 1), k=rows)
        texts = [_document(random, TASKS[task], side, sign) for sign in signs]
        return {"text": texts, f"aspect{side.focus}": [LABELS[sign] for sign in signs]}

    return table(_LABELLED_SIDE, size), table(_TARGET_SIDE, size)["text"], table(_TARGET_SIDE, 2000)


def _document(random: Random, wording: Wording, side: _Side, sign: int) -> str:
    others = (
        random.choice(side.aspects) if random.random() < 0.9 else None for _ in range(random.randint(7, 10))
    )
    sentences = []
    for aspect in (side.focus, *others):
        own_sign = sign if aspect == side.focus else random.getrandbits(1)
        sentences.append(_sentence(random, _phrases(random, wording, side, aspect, own_sign)))
    random.shuffle(sentences)
    return " ".join(sentences)


def _phrases(random: Random, wording: Wording, side: _Side, aspect: int | None, sign: int) -> list[list[str]]:
    """The phrase that names the aspect, then the opinion on it. Each is a head word among its neighbours."""
    if aspect is None or (wording.shared is None and not sign):
        return []

    def neighbours() -> list[int]:
        return random.choices(side.neighbours, k=random.randint(4, 6))

    def around(head: str, words: list[str]) -> list[str]:
        return [*words[: len(words) // 2], head, *words[len(words) // 2 :]]

    name = around(random.choice(KEYWORDS[f"aspect{aspect}"]), [f"a{aspect}near{n}" for n in neighbours()])
    if wording.shared is None:
        return [name]
    owner = "shared" if aspect == side.focus and random.random() < wording.shared[sign] else f"a{aspect}"
    signed = owner + LABELS[sign]
    words = [f"{signed if random.random() < wording.telling else owner}beside{n}" for n in neighbours()]
    return [name, around(f"{signed}{random.choice(side.opinions)}", words)]


def _sentence(random: Random, phrases: list[list[str]]) -> str:
    words = random.choices(_FILLER, k=max(2, random.randint(15, 30) - sum(map(len, phrases))))
    places = sorted(random.randrange(1, len(words)) for _ in phrases)
    for place, phrase in reversed(list(zip(places, phrases, strict=True))):
        words[place:place] = phrase
    return " ".join(words) + "."
