"""The systems that are not pyaan. Each returns {labelled aspect: {target: score}}."""

import re

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from benchmarks.aspects.sets import NEGATIVE, POSITIVE, labelled_rows

MSDA_WORDS, MSDA_LAYERS, MSDA_NOISE, MSDA_TEXTS = 1000, 3, 0.7, 5000


def svm(data):
    """A linear SVM on the raw bag of words."""
    counter = CountVectorizer(binary=True, min_df=2).fit(data.train["text"])
    return _on_features(data, counter.transform, LinearSVC(C=0.01, class_weight="balanced"))


def msda(data):
    """Marginalised stacked denoising autoencoders (Chen et al., 2012), then a linear classifier."""
    texts = data.train["text"][:MSDA_TEXTS] + (
        data.new_domain["text"][:MSDA_TEXTS] if data.new_domain else []
    )
    counter = CountVectorizer(binary=True, max_features=MSDA_WORDS, dtype=np.float32)
    hidden, layers = counter.fit_transform(texts).toarray(), []
    for _ in range(MSDA_LAYERS):
        layers.append(_denoiser(hidden))
        hidden = np.tanh(_with_ones(hidden) @ layers[-1])

    def features(new_texts):
        stack = [counter.transform(new_texts).toarray()]
        for layer in layers:
            stack.append(np.tanh(_with_ones(stack[-1]) @ layer))
        return np.hstack(stack)

    classifier = RidgeClassifier(alpha=300, class_weight="balanced", solver="lsqr", max_iter=60)
    return _on_features(data, features, classifier)


def keyword_clauses(data):
    """tf-idf on the clauses with one of the aspect's keywords, masked. With none, on the whole text."""
    scores = {}
    for source in data.sources:
        texts, labels = labelled_rows(data.train, source)
        model = make_pipeline(
            TfidfVectorizer(token_pattern=r"\w+|[^\w\s]", ngram_range=(1, 2), min_df=2, sublinear_tf=True),
            LogisticRegression(C=10, class_weight="balanced", solver="liblinear"),
        ).fit(_focused(texts, data.keywords[source]), labels)
        scores[source] = {
            target: data.score(
                target, lambda new, m=model, t=target: m.predict(_focused(new, data.keywords.get(t)))
            )
            for target in data.targets(source)
        }
    return scores


def negation_rule(data):
    """Positive if some sentence has a keyword with no negating word before it. It needs no labels."""
    negation = re.compile(r"\b(no|not|without|negative|free|clear|absent)\b")

    def label(text, aspect):
        keyword = re.compile(rf"\b({'|'.join(map(re.escape, data.keywords[aspect]))})\b")
        found = filter(None, map(keyword.search, text.lower().split(".")))
        return POSITIVE if any(not negation.search(m.string, 0, m.start()) for m in found) else NEGATIVE

    scores = {t: data.score(t, lambda texts, t=t: [label(text, t) for text in texts]) for t in data.sources}
    return dict.fromkeys(data.sources, scores)


def _focused(texts, keywords):
    if not keywords:
        return texts
    keyword = re.compile("|".join(rf"\b{re.escape(word)}\b" for word in sorted(keywords, reverse=True)))
    focused = []
    for text in map(str.lower, texts):
        clauses = re.split(r"[.!?,;\n]|\bbut\b", keyword.sub("_keyword_", text))
        focused.append(" , ".join(c for c in clauses if "_keyword_" in c) or f"_unmentioned_ {text}")
    return focused


def _on_features(data, features, classifier):
    train, scores = features(data.train["text"]), {}
    for source in data.sources:
        rows = np.flatnonzero([bool(label) for label in data.train[source]])
        classifier.fit(train[rows], labelled_rows(data.train, source)[1])
        scores[source] = {
            target: data.score(target, lambda texts: classifier.predict(features(texts)))
            for target in data.targets(source)
        }
    return scores


def _with_ones(rows):
    return np.pad(rows, [(0, 0), (0, 1)], constant_values=1)


def _denoiser(rows):
    """The linear map that best recovers rows from all their noisy copies, in closed form."""
    rows = _with_ones(rows)
    scatter = (rows.T @ rows).astype(np.float64)
    survival = np.append(np.full(len(scatter) - 1, 1 - MSDA_NOISE), 1)
    noisy_scatter = scatter * np.outer(survival, survival)
    np.fill_diagonal(noisy_scatter, survival * scatter.diagonal() + 1e-5)
    return np.linalg.solve(noisy_scatter, survival[:, None] * scatter[:, :-1]).astype(np.float32)
