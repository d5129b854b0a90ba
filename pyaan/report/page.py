"""The report's sections. Any that quotes the data takes `quotes`, and shows no word of it when that is off."""

from __future__ import annotations

import math
from importlib import resources
from itertools import chain
from typing import Any

import numpy as np

from pyaan import __version__
from pyaan.aan.model import AAN
from pyaan.base.model import Model
from pyaan.report.phrases import strongest_features, typical_wording
from pyaan.report.study import Study
from pyaan.report.widgets import Html, bars, card, heat_map, line_chart, table, tag, tiles
from pyaan.sources.findings import Audit

_MATRIX_LABELS = 12
_FEATURE_LABELS = 300
_TABLE_LABELS = 1000
_LISTED = 10
_MISTAKES = 10
_NAMES = {"scbow": "SCBow", "aan": "AAN", "fasttext": "fastText"}
# Nothing on the page may run or fetch anything, whatever the texts hold.
_HEAD = (
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">"
)


def render(study: Study, quotes: bool) -> str:
    model = study.model
    title = f"{_NAMES[model.kind]} model" + (
        f": {model._label_column(study.aspect)}" if _has_target(study) else ""
    )
    sections = [
        _learning_curves(model),
        *_confusions(study),
        _features(study) if quotes else None,
        _sources(study.audit, quotes) if study.audit else None,
        _keywords(study, model, quotes) if isinstance(model, AAN) else None,
        _mistakes(study, quotes),
        _labels(study),
    ]
    style = Html(resources.files(__package__).joinpath("style.css").read_text("utf-8"))
    head = tag("head", Html(_HEAD), tag("title", title), tag("style", style))
    header = tag("header", tag("h1", title), tag("p", _subject(study, quotes), class_="note"))
    body = tag("body", header, _headline(study), tag("main", *filter(None, sections)), _footer(model))
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


def _has_target(study: Study) -> bool:
    return isinstance(study.model, AAN) and bool(study.aspect or study.model.targets_)


def _subject(study: Study, quotes: bool) -> str:
    texts = f"{study.labelled_texts:,} labelled texts"
    if len(study.texts) < study.labelled_texts:
        texts = f"a random {len(study.texts):,} of {texts}"
    return f"{len(study.model.classes_):,} labels, examined on {texts}." + " All quoted text is left out." * (
        not quotes
    )


def _headline(study: Study) -> Html:
    scores = study.scores
    low, high = scores.accuracy_interval
    figures = [("Accuracy", f"{scores.accuracy:.1%}", f"95% interval {low:.1%} to {high:.1%}")]
    if study.model.multilabel:
        figures = [
            ("Precision at 1", f"{scores.precision_at_k:.1%}", "the best label is a true one"),
            ("Exact match", *figures[0][1:]),
            ("Micro F1", f"{scores.micro_f1:.3f}", "over all labels at once"),
        ]
    else:
        figures.append(("Balanced accuracy", f"{scores.balanced_accuracy:.1%}", "mean recall over labels"))
    figures.append(("Macro F1", f"{scores.macro_f1:.3f}", "mean over labels"))
    if scores.auc is not None:
        figures.append(("AUC", f"{scores.auc:.3f}", "each label against the rest"))
    return tiles(figures)


def _learning_curves(model: Model) -> Html | None:
    if not model.history_:
        return None
    x_name = "step" if "step" in model.history_[0] else "epoch"

    def points(key: str) -> list[tuple[float, float]]:
        return [(entry[x_name], entry[key]) for entry in model.history_ if _is_finite(entry.get(key))]

    recorded = (key for entry in model.history_ for key in entry if key.endswith(("loss", "accuracy")))
    charts = []
    for key in dict.fromkeys(["loss", "adversary_loss", *recorded]):
        if points(key):
            title = "Label loss" if key == "loss" else key.replace("_", " ").capitalize()
            chance = points("adversary_chance") if key == "adversary_loss" else []
            charts.append(line_chart(title, x_name, points(key), chance))
    note = "As measured during training."
    if points("adversary_chance"):
        note += " At chance, the adversary can tell nothing."
    wide = (
        len(charts) > 2 or len(model.classes_) > _MATRIX_LABELS
    )  # then the confusions take a row of their own
    return card("Learning curves", note, tag("div", *charts, class_="columns" + " thirds" * wide), wide=wide)


def _is_finite(value: Any) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


def _confusions(study: Study) -> list[Html]:
    confusion, labels = study.scores.confusion, list(study.scores.per_label)
    if confusion is None:
        return []
    counts = np.pad(confusion, [(0, 0), (0, len(confusion) - confusion.shape[1])])  # unseen labels' columns
    note = "Rows are true labels, and columns are predictions."
    if len(labels) <= _MATRIX_LABELS:
        return [card("Confusion matrix", note, heat_map(counts, labels))]

    errors = counts - np.diag(counts.diagonal())
    cells = np.argsort(-errors, axis=None, kind="stable")[: min(_MATRIX_LABELS**2, np.count_nonzero(errors))]
    worst = [divmod(cell, len(labels)) for cell in cells.tolist()]
    shown = list(dict.fromkeys(chain(*worst, range(len(labels)))))[:_MATRIX_LABELS]
    matrix = heat_map(counts[np.ix_(shown, shown)], [labels[index] for index in shown])
    rows = [
        (labels[true], labels[given], f"{counts[true, given]:,}") for true, given in worst[:_MATRIX_LABELS]
    ]
    return [
        card("Confusion matrix", f"{note} These {len(shown)} are the most confused.", matrix),
        card("Commonest confusions", "Among all labels.", table(["True", "Predicted", "Texts"], rows)),
    ]


def _features(study: Study) -> Html:
    explained = study.explanations_by_label(study.commonest_labels(_FEATURE_LABELS))
    if isinstance(study.model, AAN):
        title, rankings, spelling = "Typical wording", typical_wording(explained, _LISTED), "+.0%"
        note = (
            "How much more often the most relevant sentence has a phrase under one label than under the rest."
        )
    else:
        title, rankings, spelling = "Strongest features", strongest_features(explained, _LISTED), "+.2f"
        note = "What a word or n-gram adds to a label's score in these texts, on average."
    if len(explained) < len(study.scores.per_label):
        note += f" The {len(explained)} commonest labels are shown."
    lists = [bars(label, ranking, spelling) for label, ranking in rankings.items() if ranking]
    return card(title, note, tag("div", *lists, class_="columns scroll"), wide=len(lists) > 2)


def _sources(audit: Audit, quotes: bool) -> Html:
    accuracies = [
        ("Seen sources", audit.plain.seen, audit.robust.seen),
        ("Held-out sources", audit.plain.held_out, audit.robust.held_out),
    ]
    parts = [table(["Accuracy, % (95% interval)", "Plain", "With the adversary"], accuracies)]
    if quotes and audit.features:
        rows = [
            (found.feature, found.main_source, f"{found.plain_weight:+.2f}", f"{found.robust_weight:+.2f}")
            for found in audit.features
        ]
        parts.append(table(["Source-specific feature", "Mostly in", "Weight", "With the adversary"], rows))
    note = f"SCBow, cross-validated on these texts from {audit.sources:,} sources. {audit.verdict}"
    return card("Source audit", note, *parts)


def _keywords(study: Study, model: AAN, quotes: bool) -> Html | None:
    if not model.keyword_matches_:
        return None
    rows = []
    for aspect, matches in model.keyword_matches_.items():
        mentioned = np.mean(model.relevance(study.texts, aspect=aspect) >= 0.5)
        matching = f"{np.count_nonzero(list(matches.values()))} of {len(matches)}"
        rows.append((aspect, matching, f"{sum(matches.values()):,}", f"{mentioned:.0%}"))
    parts = [table(["Aspect", "Keywords found", "Matches", "Mentioned in"], rows)]
    if quotes and _has_target(study):
        target = model._label_column(study.aspect)
        counts = sorted(model.keyword_matches_[target].items(), key=lambda item: -item[1])
        suggested = ", ".join(model.suggest_keywords(target, _LISTED))
        further = tag("div", tag("h3", "Further keywords to consider"), tag("small", suggested or "None."))
        parts.append(tag("div", bars(f"Matches for {target}", counts, ","), further, class_="columns"))
    note = "Matches are counted in the training texts, and mentions are as the model judges these texts."
    return card("Keyword coverage", note, *parts)


def _mistakes(study: Study, quotes: bool) -> Html | None:
    mistakes = study.confident_mistakes(_MISTAKES)
    if not mistakes:
        return None
    note = (
        f"The surest of {np.count_nonzero(study.wrong):,}. Such texts often turn out to be labelled wrongly."
    )
    if not quotes:
        rows = [(f"{e.row:,}", _spelt(e.labels), why.label, f"{why.probability:.1%}") for e, why in mistakes]
        return card("Most confident mistakes", note, table(["Row", "True", "Predicted", "Probability"], rows))
    relevance = mistakes[0][1].kind == "relevance"
    note += (
        " Blue marks the relevant sentences."
        if relevance
        else " Blue speaks for the prediction, orange against."
    )
    items = []
    for example, why in mistakes:
        truth = tag("small", f"labelled {_spelt(example.labels)}, row {example.row:,}")
        verdict = tag("div", tag("b", why.label), f" {why.probability:.1%}", truth)
        items.append(tag("div", verdict, tag("div", Html(why.to_html())), class_="mistake"))
    return card("Most confident mistakes", note, *items, wide=True)


def _spelt(labels: list[Any]) -> str:
    return ", ".join(map(str, labels))


def _labels(study: Study) -> Html:
    scores = study.scores.per_label
    shown = study.commonest_labels(_TABLE_LABELS)
    rows = [
        (label, f"{s.support:,}", f"{s.precision:.3f}", f"{s.recall:.3f}", f"{s.f1:.3f}")
        for label, s in ((label, scores[label]) for label in shown)
    ]
    note = "Commonest first" + (f", down to the {len(shown):,}th." if len(shown) < len(scores) else ".")
    return card(
        "Scores by label", note, table(["Label", "Texts", "Precision", "Recall", "F1"], rows), wide=True
    )


def _footer(model: Model) -> Html:
    # Settings that name files could give away more than their owner means to.
    hidden = ("vectors", "checkpoint", "progress")
    settings = (
        f"{name}={value}"
        for name, value in model.settings.items()
        if value is not None and name not in hidden
    )
    return tag("footer", f"pyaan {__version__}. Settings: {', '.join(settings)}.")
