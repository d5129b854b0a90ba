"""Saves a small model of each kind in the current format version, with its predictions.

Name the models to make, or none for all. Files of a released version are never made again: they are
what shows that later releases still read them.
"""

import json
import sys
import tempfile
from pathlib import Path

import pyaan
from pyaan import fasttext
from pyaan.base.model_file import FORMAT_VERSION
from pyaan.data import synthetic

RELEASED_VERSION = 2
TEXTS = [
    "",
    "Great sound, but the battery was awful.",
    "No necrosis is seen. Invasive carcinoma is present.\nCalcification: absent",
    "Necrosis is extensive carcinoma is absent, atypia noted aber no calcification",
    "TRÈS déçu, cafe\u0301 froid! 日本語のレビュー 👍🏽 __label__x </s> works well",
    "ภาษาไทยดีมาก",
]


def models():
    """Names, models and the options with which to save them."""
    reviews, reports = synthetic.reviews(size=120, products=6).train, synthetic.reports(size=120)
    # Words beyond ASCII need rows, or a change to how they are split or hashed would go unnoticed.
    texts, labels = [*reviews["text"], *TEXTS[4:] * 3], [*reviews["label"], *["negative"] * 6]
    products = [*reviews["product"], *["other"] * 6]
    like_fasttext = pyaan.train(
        texts,
        labels,
        preset="fasttext",
        dim=4,
        lr=1,
        epochs=50,
        word_ngrams=2,
        char_ngrams=(3, 4),
        buckets=200,
    )
    plain = pyaan.train(texts, labels, char_ngrams=(3, 4), buckets=500)
    yield "scbow", plain, {}
    yield "scbow-narrow", pyaan.train(texts, products, dim=3, buckets=100), {}
    yield "scbow-8-bit", plain, {"max_size": "6KB"}
    yield "scbow-multilabel", pyaan.train(texts, list(zip(labels, products, strict=True)), buckets=100), {}
    yield "scbow-grades", pyaan.train(texts, [len(text) / 8 for text in texts], buckets=100), {}
    yield "scbow-adversary", pyaan.train(texts, labels, source=products, buckets=200), {}
    short, codes = [text[:30] for text in texts * 3], [index % 130 for index in range(3 * len(texts))]
    sparse = pyaan.train(short, codes, char_ngrams=(0, 0), buckets=50)
    yield "scbow-sparse", sparse, {}
    yield "scbow-sparse-8-bit", sparse, {"max_size": "8KB"}
    tags = [[code, 130 + (label == "negative")] for code, label in zip(codes, labels * 3, strict=True)]
    yield (
        "scbow-sparse-multilabel",
        pyaan.train(short, tags, word_ngrams=1, char_ngrams=(0, 0), class_weight={130: 2}),
        {},
    )
    yield "scbow-fasttext", like_fasttext, {}
    with tempfile.TemporaryDirectory() as folder:
        fasttext.export(like_fasttext, Path(folder, "model.bin"))
        yield "fasttext", pyaan.load(Path(folder, "model.bin")), {}
    small = {"label": "carcinoma", "keywords": reports.keywords, "dim": 8, "hidden": 8}
    yield "aan", pyaan.train(reports.train, target="necrosis", **small), {}
    yield "aan-paper-domain", pyaan.train(reports.train, unlabeled=texts, preset="paper", **small), {}


def main():
    folder = Path(__file__).parent / f"v{FORMAT_VERSION}"
    if FORMAT_VERSION <= RELEASED_VERSION:
        sys.exit(f"format {FORMAT_VERSION} is released: its files must stay as they are")
    folder.mkdir(exist_ok=True)
    record = folder / "expected.json"
    texts = [*TEXTS, *synthetic.reviews(size=120, products=6, seed=1).train["text"][:2]]
    expected = json.loads(record.read_text()) if sys.argv[1:] else {"texts": texts}
    texts = expected["texts"]
    for name, trained, options in models():
        if sys.argv[1:] and name not in sys.argv[1:]:
            continue
        trained.save(folder / f"{name}.pyaan", **options)
        model = pyaan.load(folder / f"{name}.pyaan") if options else trained
        expected[name] = {
            "labels": [model.predict(text) for text in texts],
            "probabilities": model.predict_proba(texts).astype(float).round(6).tolist(),
        }
        if getattr(model, "_familiarity", None):
            expected[name]["familiarity"] = model.familiarity(texts).astype(float).round(6).tolist()
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in expected.items()]
    record.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
