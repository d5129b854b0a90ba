"""Trains and measures one classifier in a process of its own, so that peak memory and warm-up are its alone."""

import importlib
import os
import statistics
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

from benchmarks import harness

SHORT_TEXT = "what a wonderful way to spend the evening"


def as_preset(fasttext_settings: dict[str, Any]) -> dict[str, Any]:
    names = {"epoch": "epochs", "wordNgrams": "word_ngrams"}
    settings = {names.get(name, name): value for name, value in fasttext_settings.items()}
    if "minn" in settings:
        settings["char_ngrams"] = settings.pop("minn"), settings.pop("maxn")
    return settings | {"preset": "fasttext"}


class Pyaan:
    def __init__(self) -> None:
        import pyaan

        self.package = pyaan

    def train(self, path: Path, threads: int, seed: int, settings: dict[str, Any]) -> None:
        # One label per text, as fastText gives.
        self.model = self.package.train(path, threads=threads, seed=seed, multilabel=False, **settings)
        self.predict, self.save = self.model.predict, self.model.save

    def labels(self, texts: list[str]) -> list[str]:
        return self.predict(texts).tolist()


class FastText:
    module = "fasttext"

    def __init__(self) -> None:
        self.package = importlib.import_module(self.module)

    def train(self, path: Path, threads: int, seed: int, settings: dict[str, Any]) -> None:
        model = self.package.train_supervised(str(path), thread=threads, seed=seed + 1, verbose=0, **settings)
        self.predict, self.save = model.predict, model.save_model

    def labels(self, texts: list[str]) -> list[str]:
        return [best[0].removeprefix(harness.LABEL) if best else "" for best in self.predict(texts)[0]]


class FastTextNew(FastText):
    """fastText in Rust. It predicts batches on all cores."""

    module = "fasttext_new"


class LinearSvm:
    def __init__(self) -> None:
        from sklearn import feature_extraction, multiclass, preprocessing, svm

        self.words = feature_extraction.text.TfidfVectorizer(
            ngram_range=(1, 2), token_pattern=r"\S+", lowercase=False, sublinear_tf=True
        )
        self.coder = preprocessing.MultiLabelBinarizer()
        self.model = multiclass.OneVsRestClassifier(svm.LinearSVC())

    def train(self, path: Path, threads: int, seed: int, settings: dict[str, Any]) -> None:
        from joblib import parallel_config

        table = harness.read_table(path)
        with parallel_config("threading", n_jobs=threads):
            self.model.fit(self.words.fit_transform(table["text"]), self.coder.fit_transform(table["label"]))

    def predict(self, texts: str | list[str]) -> Any:
        features = self.words.transform([texts] if isinstance(texts, str) else texts)
        return self.coder.classes_[self.model.decision_function(features).argmax(1)]

    labels = predict


def run(
    system: type,
    settings: dict[str, Any],
    train: Path,
    test: Path,
    threads: int,
    seed: int = 0,
    full: bool = False,
) -> dict[str, float]:
    """`system` is one of the classes above. `full` adds the prediction times and the file's size."""
    return harness.in_fresh_process(_measure, system, settings, train, test, threads, seed, full)


def _measure(
    system: type, settings: dict[str, Any], train: Path, test: Path, threads: int, seed: int, full: bool
) -> dict[str, float]:
    warnings.simplefilter("ignore")
    contender = system()

    def make_ready() -> None:
        contender.train(train, threads, seed, settings)
        contender.predict(SHORT_TEXT)  # Whatever a model leaves until its first use is paid for here.

    # NumPy's BLAS threads spin for a while after its import, and would take one of the cores.
    time.sleep(0.3)
    with harness.own_memory(interval=0.25) as samples:
        _, seconds = harness.timed(make_ready)
    result = {"seconds": seconds, "peak_bytes": harness.memory_bytes("VmHWM"), "own_bytes": max(samples)}

    table = harness.read_table(test)
    texts = table["text"]
    result["accuracy"] = statistics.mean(
        guess in labels for guess, labels in zip(contender.labels(texts), table["label"], strict=True)
    )
    if not full:
        return result
    result["texts_per_second"] = len(texts) / harness.median_seconds(lambda: contender.predict(texts), 3)
    result["one_text_seconds"] = harness.median_seconds(lambda: contender.predict(SHORT_TEXT), 2000)
    with tempfile.TemporaryDirectory() as folder:
        contender.save(os.path.join(folder, "model"))
        result["file_bytes"] = os.path.getsize(os.path.join(folder, "model"))
    if isinstance(contender, Pyaan):
        result["confidence"] = float(contender.model.predict_top(texts).probabilities.mean())
    return result
