"""Generated data for the demo, the docs and the tests. No product, patient or report is real.

A table is a dict of equally long columns, which `pyaan.train` and `evaluate` take as it is.
"""

import csv
import json
import os
from dataclasses import dataclass
from pathlib import Path
from random import Random

from pyaan.errors import SettingsError

__all__ = ["Reports", "Reviews", "reports", "reviews", "write"]

Table = dict[str, list[str]]


@dataclass(frozen=True)
class Reviews:
    """Tables with the columns `text`, `label` ("positive" or "negative") and `product`."""

    train: Table  # each product has reviews of one label only, so its name gives the label away
    seen: Table  # more of the same
    reversed: Table  # the same products, each with the other label
    unseen: Table  # other products


@dataclass(frozen=True)
class Reports:
    """Tables with `text` and one column ("present" or "absent") per key of `keywords`."""

    train: Table
    test: Table
    keywords: dict[str, list[str]]


def _options(text: str) -> list[str]:
    return [option.strip() for option in text.split("|")]


_GOODS = _options("kettle|headset|backpack|blender|lamp|keyboard|tent|camera|toaster|speaker")
_PARTS = _options("design|finish|build|handle|cable|size|manual|packaging|switch|price|weight")
_ADJECTIVES = {
    "positive": _options(
        "excellent|superb|sturdy|lovely|reliable|great|flawless|clever|solid|elegant|perfect|good"
    ),
    "negative": _options(
        "awful|flimsy|poor|clumsy|unreliable|terrible|shoddy|useless|ugly|faulty|dreadful|bad"
    ),
}
_VERDICTS = {
    "positive": _options(
        "I would buy it again|It works like a charm|Worth every penny|No complaints so far"
        "|It has never let me down|I recommend it to everyone|Better than I had hoped"
    ),
    "negative": _options(
        "I sent it back|It broke within a week|A waste of money|I would not buy it again"
        "|It has let me down twice|I regret buying it|Worse than I had feared"
    ),
}
_OPINIONS = _options("The {part} is {adjective}|I find the {part} {adjective}|{adjective} {part}")
_MENTIONS = _options(
    "I bought the {product} last month|This is my first {product}|The {product} came on Monday"
    "|My sister gave me a {product}|We use the {product} at home|A few words on the {product}"
)
_ASIDES = _options(
    "It comes in three colours|I ordered it online|We use it most days|It replaced an older one"
    "|I have had it since spring|The box was brown|I read the other reviews first"
)
_OPPOSITE = {"positive": "negative", "negative": "positive"}


def reviews(size: int = 4000, *, products: int = 40, seed: int = 0) -> Reviews:
    """Product reviews whose product names leak the label: `size` to train on, and a quarter as
    many in each test table. Opinions are mixed, so the name is the easier thing to learn."""
    if not 2 <= products <= 1000:
        raise SettingsError(f"products must be between 2 and 1000, got {products}")
    random = Random(seed)
    syllables = [first + vowel for first in "bdfgklmnprstvz" for vowel in "aeiou"]
    stems = random.sample([one + two for one in syllables for two in syllables], 2 * products)
    names = [f"{stem.title()}{random.choice(('x', 'lux', 'tron'))} {random.choice(_GOODS)}" for stem in stems]
    labels = list(_OPPOSITE)
    known = [(name, labels[index % 2]) for index, name in enumerate(names[:products])]
    flipped = [(name, _OPPOSITE[label]) for name, label in known]
    others = [(name, label) for name in names[products:] for label in labels]

    def table(pairs: list[tuple[str, str]], rows: int) -> Table:
        chosen = [pairs[row % len(pairs)] for row in range(rows)]
        random.shuffle(chosen)
        return {
            "text": [_review(random, product, label) for product, label in chosen],
            "label": [label for _, label in chosen],
            "product": [product for product, _ in chosen],
        }

    tests = (table(pairs, size // 4) for pairs in (known, flipped, others))
    return Reviews(table(known, size), *tests)


def _review(random: Random, product: str, label: str) -> str:
    sentences = random.sample(_ASIDES, random.randint(0, 2))
    for _ in range(random.choice((3, 3, 5))):
        mood = label if random.random() < 0.82 else _OPPOSITE[label]
        part, adjective = random.choice(_PARTS), random.choice(_ADJECTIVES[mood])
        opinion = random.choice(_OPINIONS).format(part=part, adjective=adjective)
        sentences.append(opinion if random.random() < 0.75 else random.choice(_VERDICTS[mood]))
    random.shuffle(sentences)
    if random.random() < 0.8:
        sentences.insert(0, random.choice(_MENTIONS).format(product=product))
    return _prose(sentences)


@dataclass(frozen=True)
class _Finding:
    keywords: list[str]
    synonyms: list[str]  # hold no keyword, so only their context gives them away
    places: list[str]
    details: list[str]  # said only of a finding that is present


_FINDINGS = {
    "carcinoma": _Finding(
        _options("carcinoma|invasive tumour"),
        _options("malignancy|IDC"),
        _options("in the ducts|in the main mass|near the deep margin"),
        _options("grade 2|poorly differentiated|measuring 14 mm"),
    ),
    "hyperplasia": _Finding(
        _options("hyperplasia|atypia"),
        _options("epitheliosis|ALH"),
        _options("in the lobules|in the terminal units|along the epithelium"),
        _options("florid|of usual type|multifocal"),
    ),
    "calcification": _Finding(
        _options("calcification|calcium deposition"),
        _options("mineralisation|psammoma"),
        _options("in the stroma|on the radiograph|within the vessel walls"),
        _options("coarse|clustered|finely granular"),
    ),
    "necrosis": _Finding(
        _options("necrosis|necrotic debris"),
        _options("infarction|karyorrhexis"),
        _options("in the fat|at the biopsy site|around the cavity"),
        _options("central|of comedo type|confluent"),
    ),
}
_STATEMENTS = {
    "present": _options(
        "{} is present|{} is identified|There is {}|Sections show {}|Positive for {}"
        "|There is evidence of {}|Extensive {} is seen|Focal {} is noted"
    ),
    "absent": _options(
        "{} is absent|{} is not identified|There is no {}|Sections show no {}|Negative for {}"
        "|There is no evidence of {}|No {} is seen|The sample is free of {}"
    ),
}
_PROCEDURES = _options("core biopsy|excision|needle biopsy|wide local excision|re-excision")
_REMARKS = _options(
    "The specimen was received in formalin|No prior slides are available|A clip is present"
    "|The margins are inked|Skin is not included|Fibrous tissue is identified"
    "|Deeper levels were examined|There is no clinical history|Sections show normal skin"
)


def reports(size: int = 2000, *, seed: int = 0) -> Reports:
    """Pathology-style reports on four independent findings: `size` to train on and a quarter as
    many to test. A finding is stated, negated or left out, sometimes in words no keyword matches.
    """
    random = Random(seed)

    def table(rows: int) -> Table:
        labels = {name: random.choices(("present", "absent"), (0.4, 0.6), k=rows) for name in _FINDINGS}
        states = (dict(zip(labels, row, strict=True)) for row in zip(*labels.values(), strict=True))
        return {"text": [_report(random, state) for state in states], **labels}

    keywords = {name: list(finding.keywords) for name, finding in _FINDINGS.items()}
    return Reports(table(size), table(size // 4), keywords)


def _report(random: Random, states: dict[str, str]) -> str:
    sentences = random.sample(_REMARKS, random.randint(1, 3))
    for name, state in states.items():
        if state == "absent" and random.random() < 0.15:
            continue
        finding = _FINDINGS[name]
        term = random.choice(finding.synonyms if random.random() < 0.2 else finding.keywords)
        sentence = random.choice(_STATEMENTS[state]).format(term)
        if random.random() < 0.7:
            sentence += f" {random.choice(finding.places)}"
        if state == "present" and random.random() < 0.3:
            sentence += f" ({random.choice(finding.details)})"
        sentences.append(sentence)
    random.shuffle(sentences)
    heading = f"{random.choice(('Left', 'Right'))} breast {random.choice(_PROCEDURES)}"
    return _prose([heading, *sentences])


def _prose(sentences: list[str]) -> str:
    return " ".join(f"{sentence[0].upper()}{sentence[1:]}." for sentence in sentences)


def write(table: Table, path: str | os.PathLike[str]) -> Path:
    """Write a table as `.csv`, `.jsonl` or, from `text` and `label`, fastText's `.txt`."""
    path = Path(path)
    if path.suffix not in (".csv", ".jsonl", ".txt"):
        raise SettingsError(f"{path} must end in .csv, .jsonl or .txt")
    if path.suffix == ".txt" and "label" not in table:
        raise SettingsError(f"fastText's format needs a 'label' column, got {list(table)}")
    rows = [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
    with path.open("w", encoding="utf-8", newline="") as file:
        if path.suffix == ".csv":
            writer = csv.DictWriter(file, list(table))
            writer.writeheader()
            writer.writerows(rows)
        elif path.suffix == ".jsonl":
            file.writelines(json.dumps(row) + "\n" for row in rows)
        else:
            file.writelines(f"__label__{row['label']} {row['text']}\n" for row in rows)
    return path
