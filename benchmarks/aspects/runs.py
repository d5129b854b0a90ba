"""One training run of pyaan, and a folder that remembers each run's result."""

import hashlib
import json
import warnings
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

import pyaan
from benchmarks import harness
from benchmarks.aspects import sets
from benchmarks.aspects.sets import DOMAIN_TARGET, labelled_rows
from pyaan.aan import train
from pyaan.runtime.atomic import atomic_write

SAMPLE = 75  # texts a side in the heat map
NEIGHBOURS = 2000


@dataclass(frozen=True)
class Runs:
    data: Path
    cache: Path
    threads: int

    def load(self, name):
        return sets.load(self.data / "aspect" / name)

    def baseline(self, name, system):
        return self._cached([name, system.__name__], lambda: system(self.load(name)))

    def train(self, name, source, **options):
        """{"scores": {target: score}, "seconds": ...}; the options are `_train`'s."""
        return self._cached([name, source, options], lambda: self._train(self.load(name), source, **options))

    def seconds(self, name):
        """Of a default run. It is never cached."""
        data = self.load(name)
        return self._train(data, data.sources[0])["seconds"]

    def _cached(self, key, compute):
        spelled = json.dumps(key, sort_keys=True)
        path = self.cache / f"{hashlib.sha256(spelled.encode()).hexdigest()[:16]}.json"
        if not path.exists():
            result = compute()
            with atomic_write(path) as file:
                file.write(json.dumps({"run": key, "result": result}).encode())
        return json.loads(path.read_text())["result"]

    def _train(
        self,
        data,
        source,
        *,
        mode="transfer",
        targets=None,
        even_target=False,
        keywords=None,
        wrap=None,
        no_opinion=(),
        recipe=None,
        **settings,
    ):
        """`mode` is "transfer", "no relevance", or "supervised", which knows nothing of any target.

        `keywords` keeps only so many of each aspect's. `even_target` uses the target's labels to give its side as
        many texts of each class. `wrap` holds the arguments of `AspectData.wrapped`, and `no_opinion`
        that of `naming_no_opinion`. `recipe` changes choices that are no settings.
        """
        data = (data.wrapped(*wrap) if wrap else data).naming_no_opinion(no_opinion)
        table = data.new_domain if source == DOMAIN_TARGET else data.train
        labels, targets = [label or None for label in table[source]], targets or data.targets(source)
        unlabeled = data.new_domain or table
        unlabeled = _evened(unlabeled, targets[0]) if even_target else unlabeled["text"]
        if mode == "no relevance" or source == DOMAIN_TARGET:
            settings["unlabeled"] = unlabeled
            views = dict.fromkeys(targets)
        else:
            settings["keywords"] = {aspect: words[:keywords] for aspect, words in data.keywords.items()}
            if mode == "supervised":
                settings["target"] = source
                views = dict.fromkeys([*targets, source] if source in data.test else targets, source)
            elif data.new_domain:
                settings["unlabeled"], views = unlabeled, {DOMAIN_TARGET: None}
            else:
                settings["target"], views = targets, {target: target for target in targets}
                if even_target:
                    settings["unlabeled"] = unlabeled

        curve = []

        def score(model):
            del curve[len(model.history_) - 1 :]  # of an attempt that ended swapped
            curve.append({t: data.score(t, partial(model.predict, aspect=view)) for t, view in views.items()})

        def fit():
            options = {"label": source, "threads": self.threads} | settings
            prepared, chosen, given = train.prepare(table["text"], labels, **options)
            watch = score if settings.get("preset") == "paper" else None  # for its learning curves
            return train.fit(prepared, replace(chosen, **recipe or {}), given, watch)

        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pyaan.PyaanWarning)
            model, seconds = harness.timed(fit)
        if not curve:
            score(model)
        result = {
            "seconds": seconds,
            "steps": model.history_[-1]["step"],
            "curve": curve,
            "scores": curve[-1],
            "details": {t: _details(model, data.test, source, t, view) for t, view in views.items()},
        }
        if data.new_domain and source != DOMAIN_TARGET and settings.get("preset") == "paper":
            result |= _encodings(model, data, source)
        return result


def _details(model, test, source, target, view):
    """Mean confidence less accuracy, and accuracy where the labelled aspect has another label, in percent."""
    texts, truth = labelled_rows(test, target)
    probabilities = model.predict_proba(texts, aspect=view)
    right = model.classes_[probabilities.argmax(1)] == np.array(truth, object)
    pairs = zip(test.get(source, test[target]), test[target], strict=True)
    opposite = right[[bool(own) and own != label for own, label in pairs if label]]
    gap = probabilities.max(1).mean() - right.mean()
    return [100 * float(gap), 100 * float(opposite.mean()) if len(opposite) else np.nan]


def _evened(table, column):
    texts, labels = map(np.array, labelled_rows(table, column))
    classes, sizes = np.unique(labels, return_counts=True)
    return [str(text) for label in classes for text in texts[labels == label][: sizes.min()]]


def _encodings(model, data, source):
    """A sample of both sides' document vectors, and each test text's nearest labelled text by cosine."""
    texts, labels = (column[:NEIGHBOURS] for column in labelled_rows(data.train, source))
    labelled, target = model.encode(texts, aspect=source), model.encode(data.test["text"], aspect=None)
    nearest = (target @ (labelled / (np.linalg.norm(labelled, axis=1, keepdims=True) + 1e-12)).T).argmax(1)
    return {
        "encodings": np.vstack([labelled[:SAMPLE], target[:SAMPLE]]).tolist(),
        "neighbours_agree": 100 * float(np.mean(np.array(labels)[nearest] == data.test[DOMAIN_TARGET])),
        "neighbours": [[data.test["text"][row], texts[nearest[row]]] for row in range(3)],
    }
