"""Trains and measures one classifier in a process of its own, so that peak memory and warm-up are its alone."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

SHORT_TEXT = "what a wonderful way to spend the evening"


def run(
    system: str, train: Path, test: Path, threads: int, settings: dict[str, Any], **more: Any
) -> dict[str, float]:
    """`more` is `seed`, and `full=False` to leave out the prediction times and the file size."""
    job = {
        "system": system,
        "train": str(train),
        "test": str(test),
        "threads": threads,
        "settings": settings,
    } | more
    return json.loads(
        subprocess.run([sys.executable, __file__, json.dumps(job)], stdout=subprocess.PIPE, check=True).stdout
    )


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

    def train(self, path: str, threads: int, seed: int, settings: dict[str, Any]) -> None:
        # One label per text, as fastText gives.
        self.model = self.package.train(path, threads=threads, seed=seed, multilabel=False, **settings)
        self.predict, self.save = self.model.predict, self.model.save

    def labels(self, texts: list[str]) -> list[str]:
        return self.predict(texts).tolist()

    def row_bytes(self, texts: list[str]) -> float:
        """The bytes of table that training reads for an average one of these texts, over all epochs."""
        rows = [[feature[3] for feature in self.model._predictor.features(text)[0]] for text in texts]
        visits = statistics.mean(len(set(of_text)) for of_text in rows)
        return visits * self.model.settings["epochs"] * self.model._weights.table.strides[0]


class FastText:
    def __init__(self) -> None:
        import fasttext

        self.package = fasttext

    def train(self, path: str, threads: int, seed: int, settings: dict[str, Any]) -> None:
        model = self.package.train_supervised(path, thread=threads, seed=seed + 1, verbose=0, **settings)
        self.predict, self.save = model.predict, model.save_model

    def labels(self, texts: list[str]) -> list[str]:
        return [best[0].removeprefix("__label__") if best else "" for best in self.predict(texts)[0]]


class LinearSvm:
    def __init__(self) -> None:
        from sklearn import feature_extraction, multiclass, preprocessing, svm

        self.words = feature_extraction.text.TfidfVectorizer(
            ngram_range=(1, 2), token_pattern=r"\S+", lowercase=False, sublinear_tf=True
        )
        self.coder = preprocessing.MultiLabelBinarizer()
        self.model = multiclass.OneVsRestClassifier(svm.LinearSVC())

    def train(self, path: str, threads: int, seed: int, settings: dict[str, Any]) -> None:
        from classification_sets import read_examples
        from joblib import parallel_config

        texts, labels = read_examples(Path(path))
        with parallel_config("threading", n_jobs=threads):
            self.model.fit(self.words.fit_transform(texts), self.coder.fit_transform(labels))

    def predict(self, texts: str | list[str]) -> Any:
        features = self.words.transform([texts] if isinstance(texts, str) else texts)
        return self.coder.classes_[self.model.decision_function(features).argmax(1)]

    labels = predict


def _status_bytes(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(1024 * int(line.split()[1]) for line in lines if line.startswith(field))


def _median_seconds(call: Callable[[], object], rounds: int) -> float:
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def _measure(
    system: str,
    train: str,
    test: str,
    threads: int,
    settings: dict[str, Any],
    seed: int = 0,
    full: bool = True,
) -> dict[str, float]:
    contender = {"pyaan": Pyaan, "fasttext": FastText, "svm": LinearSvm}[system]()
    own_memory, trained = [_status_bytes("RssAnon")], threading.Event()

    def watch_memory() -> None:
        while not trained.wait(0.25):
            own_memory.append(_status_bytes("RssAnon"))

    def make_ready() -> None:
        contender.train(train, threads, seed, settings)
        contender.predict(SHORT_TEXT)  # Whatever a model leaves until its first use is paid for here.

    time.sleep(
        0.3
    )  # NumPy's BLAS threads spin for a while after its import, and would take one of the cores.
    threading.Thread(target=watch_memory, daemon=True).start()
    result = {"seconds": _median_seconds(make_ready, 1), "peak_bytes": _status_bytes("VmHWM")}
    trained.set()
    result["own_bytes"] = max(
        own_memory
    )  # Without the pages of mapped files, which the system can take back.

    from classification_sets import read_examples

    texts, truth = read_examples(Path(test))
    guesses = contender.labels(texts)
    result["accuracy"] = statistics.mean(
        guess in labels for guess, labels in zip(guesses, truth, strict=True)
    )
    if not full:
        return result
    result["texts_per_second"] = len(texts) / _median_seconds(lambda: contender.predict(texts), 3)
    result["one_text_seconds"] = _median_seconds(lambda: contender.predict(SHORT_TEXT), 2000)
    with tempfile.TemporaryDirectory() as folder:
        contender.save(os.path.join(folder, "model"))
        result["file_bytes"] = os.path.getsize(os.path.join(folder, "model"))
    if isinstance(contender, Pyaan):
        train_texts = read_examples(Path(train))[0]
        result["row_bytes"] = len(train_texts) * contender.row_bytes(train_texts[:: len(train_texts) // 300])
        result["confidence"] = float(contender.model.predict_top(texts).probabilities.mean())
    return result


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(_measure(**json.loads(sys.argv[1]))))
