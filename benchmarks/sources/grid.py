"""Whether `source=` can be relied on: short and whole texts, few sources and all, even and uneven labels."""

import re
from itertools import product

import numpy as np
from sklearn.metrics import roc_auc_score

import pyaan
from benchmarks import harness
from benchmarks.sources import sets

SHORT_TEXT, FEW_SOURCES = 15, 30
STRENGTHS = (0.03, 0.1, 0.3, 3, 10)
MOST_ACCURACY_LOSS, MOST_AUC_LOSS = 1.5, 1.0  # on U, for a fixed strength to count


def cell(parts, words, sources, uneven):
    """The four tables, with fewer words a text and fewer sources in K and R."""
    label_of = dict(zip(parts["k_train"]["source"], parts["k_train"]["label"], strict=True))
    random = np.random.default_rng(0)
    first, second = (
        random.permutation([source for source in sorted(label_of) if label_of[source] == label]).tolist()
        for label in sorted(set(label_of.values()))
    )
    count = round(sources * (2 / 3 if uneven else 1 / 2)) if sources else len(first)
    kept, tables = {*first[:count], *second[: count // (1 + uneven)]}, {}
    for part, table in parts.items():
        rows = [row for row, source in enumerate(table["source"]) if part == "u" or source in kept]
        tables[part] = {name: [table[name][row] for row in rows] for name in ("text", "label", "source")}
        if words:
            tables[part]["text"] = [" ".join(text.split()[:words]) for text in tables[part]["text"]]
    return tables


def scores(model, parts):
    """Balanced accuracy on K-test, R and U, and U's AUC."""
    u = parts["u"]
    area = roc_auc_score(np.array(u["label"]) == model.classes_[1], model.decision_function(u["text"])[:, 1])
    accuracies = [
        sets.balanced_accuracy(model.predict(parts[name]["text"]), parts[name]) for name in sets.TESTS
    ]
    return np.array([*accuracies, 100 * area])


def claims(verdict):
    """What the verdict says of known sources and of changed labels, each as (low, value, high)."""
    found = re.findall(r"(gains|costs) (\S+) \((\S+) to (\S+)\)", verdict)
    known, _, changed = (
        sorted(float(n) * (1 if verb == "gains" else -1) for n in rest) for verb, *rest in found
    )
    return np.array([known, changed])


def one_run(parts, seed, threads):
    def train(**options):
        return pyaan.train(parts["k_train"], seed=seed, threads=threads, **options)

    model = train(source="source")
    plain, robust = scores(train(), parts), scores(model, parts)
    fixed = [scores(train(source="source", adversary=strength), parts) for strength in STRENGTHS]
    harmless = [own[1] for own in fixed if (plain[2:] - own[2:] <= (MOST_ACCURACY_LOSS, MOST_AUC_LOSS)).all()]
    said, shown = claims(model.source_verdict_), (robust - plain)[:2]
    covered = (said[:, 0] <= shown) & (shown <= said[:, 2])
    return [*plain[:3], *robust[:3], *(robust - plain)[2:], robust[1] - max([robust[1], *harmless])], [
        *(said[:, 1] - shown),
        *covered,
    ]


def main() -> None:
    args = harness.parser(__doc__, sets=(*sets.SPLIT, *sets.UNSPLIT), data="required", seeds=5).parse_args()
    worst = "worst change in U", "in U's AUC", "worst R less the best fixed strength's"
    harness.print_head(
        "words, sources, labels", "plain", "`source=`", *worst, "verdict's error on K-test", "on R"
    )
    all_runs, all_verdicts = [], []
    for (name, whole), words, sources, uneven in product(
        sets.load(args).items(), (0, SHORT_TEXT), (0, FEW_SOURCES), (False, True)
    ):
        parts = cell(whole, words, sources, uneven)
        runs, verdicts = zip(*(one_run(parts, seed, args.threads) for seed in range(args.seeds)), strict=True)
        title = f"{name}: {words or 'all'}, {sources or 'all'}, {'2:1' if uneven else '1:1'}"
        means, errors = np.mean(runs, 0), np.mean(verdicts, 0)[:2].tolist()
        harness.print_row(
            title, sets.slashed(means[:3]), sets.slashed(means[3:6]), *np.min(runs, 0)[6:].tolist(), *errors
        )
        all_runs += runs
        all_verdicts += verdicts
    changes, verdicts = np.array(all_runs)[:, 6:], np.array(all_verdicts)
    harness.print_head(f"of {len(changes)} runs", "")
    for title, passed in {
        f"U loses at most {MOST_ACCURACY_LOSS}": changes[:, 0] >= -MOST_ACCURACY_LOSS,
        f"U's AUC loses at most {MOST_AUC_LOSS}": changes[:, 1] >= -MOST_AUC_LOSS,
        "R is within 2 of the best fixed strength's": changes[:, 2] >= -2,
        "the verdict is within 4 of K-test's change": np.abs(verdicts[:, 0]) <= 4,
        "the verdict is within 4 of R's change": np.abs(verdicts[:, 1]) <= 4,
        "its interval holds K-test's change": verdicts[:, 2] > 0,
        "its interval holds R's change": verdicts[:, 3] > 0,
    }.items():
        harness.print_row(title, int(passed.sum()))


if __name__ == "__main__":
    main()
