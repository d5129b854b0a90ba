"""How well pyaan finds wrong labels, and texts that are out of a model's scope."""

import warnings
from functools import partial

import numpy as np
from sklearn.metrics import roc_auc_score

import pyaan
from benchmarks import harness
from benchmarks.classify import accuracy, sets

CHANGED_SHARE = 0.05
HELD_OUT_INTENTS = 17


def read(data, name, part):
    """Texts, and a list of labels for each."""
    if name in sets.REAL:
        table = harness.read_table(getattr(sets.raw(data, name), part))
        return table["text"], table["label"]
    texts, labels = accuracy.read(data, name, part)
    return texts, labels if name in accuracy.TAGGED else [[label] for label in labels]


def with_changed_labels(labels, seed):
    """In some texts, one label gives way to a random one that the text did not have."""
    random, classes = np.random.default_rng(seed), sorted({label for own in labels for label in own})
    changed, labels = random.permutation(len(labels))[: round(CHANGED_SHARE * len(labels))], list(labels)
    for row in changed:
        other = random.choice([label for label in classes if label not in labels[row]])
        labels[row] = [str(other), *random.permutation(labels[row])[1:].tolist()]
    return labels, changed


def wrong_labels(args):
    harness.print_head("", "changed", "found", "by the trained model's own probability", "time, in trainings")
    for name in ("banking77", "ag_news_20k", "cooking", "goemotions"):
        (texts, true), rows = read(args.data, name, "train"), []
        for seed in range(args.seeds):
            labels, changed = with_changed_labels(true, seed)
            options = {"seed": seed, "threads": args.threads}
            model, training = harness.timed(partial(pyaan.train, texts, labels, **options))
            found, seconds = harness.timed(
                partial(pyaan.find_label_errors, texts, labels, len(changed), **options)
            )
            chances, column = model.predict_proba(texts), {label: i for i, label in enumerate(model.classes_)}
            least = [
                min(own[column[label]] for label in given) for own, given in zip(chances, labels, strict=True)
            ]
            shares = (
                100 * np.isin(first, changed).mean() for first in (found, np.argsort(least)[: len(changed)])
            )
            rows.append([*shares, seconds / training])
        harness.print_row(name, len(changed), *np.mean(rows, 0).tolist())


def areas(model, inside, outside):
    texts, is_inside = inside + outside, np.arange(len(inside) + len(outside)) < len(inside)
    scores = (
        model.familiarity(texts),
        model.decision_function(texts).max(1),
        model.predict_proba(texts).max(1),
    )
    return [roc_auc_score(is_inside, score) for score in scores]


def out_of_scope(args):
    harness.print_head("banking77 against, AUROC", "`familiarity`", "top raw score", "top probability")
    train, test = (accuracy.read(args.data, "banking77", part) for part in ("train", "test"))
    questions, found = accuracy.read(args.data, "trec", "test")[0], {}
    for seed in range(args.seeds):
        fit = partial(pyaan.train, seed=seed, threads=args.threads)
        found.setdefault("trec's questions", []).append(areas(fit(*train), test[0], questions))
        others = np.random.default_rng(100 + seed).permutation(sorted(set(train[1])))[:HELD_OUT_INTENTS]
        kept, inside = (~np.isin(labels, others) for labels in (train[1], test[1]))
        model, texts = fit(*(np.array(column)[kept] for column in train)), np.array(test[0])
        found.setdefault(f"{HELD_OUT_INTENTS} intents held out of training", []).append(
            areas(model, texts[inside].tolist(), texts[~inside].tolist())
        )
    for title, rows in found.items():
        harness.print_row(title, *(f"{area:.3f}" for area in np.mean(rows, 0)))


def in_scope(args):
    harness.print_head("% under 0.05", "test set", "a random fifth of the training set")
    for name in (*sets.REAL, *accuracy.WIDE, *accuracy.TAGGED):
        (texts, labels), (test, _), shares = read(args.data, name, "train"), read(args.data, name, "test"), []
        for seed in range(args.seeds):
            fit = partial(pyaan.train, seed=seed, threads=args.threads)
            fifth, rest = np.split(np.random.default_rng(seed).permutation(len(texts)), [len(texts) // 5])
            of_rest = fit([texts[row] for row in rest], [labels[row] for row in rest])
            scores = fit(texts, labels).familiarity(test), of_rest.familiarity([texts[row] for row in fifth])
            shares.append([100 * np.mean(own < 0.05) for own in scores])
        harness.print_row(name, *np.mean(shares, 0).tolist())


def main() -> None:
    sections = wrong_labels, out_of_scope, in_scope
    args = harness.parser(__doc__, sections=sections, data="required", seeds=3).parse_args()
    warnings.simplefilter("ignore", pyaan.PyaanWarning)
    for section in args.sections:
        section(args)


if __name__ == "__main__":
    main()
