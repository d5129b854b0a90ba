"""What a few target labels buy: 30 suggested texts against 30 random ones, and calibration on 200."""

import warnings

import numpy as np
from sklearn.metrics import f1_score

import pyaan
from benchmarks import harness
from benchmarks.aspects import sets

PICKS, CALIBRATION_TEXTS, SURE = 30, 200, 0.9


def trial(data, source, target, seed, threads):
    """F1 before, with random and with suggested labels; then, before and after calibration, two counts."""
    texts, test, rng = data.train["text"], data.test, np.random.default_rng(seed)
    known = np.flatnonzero([bool(label) for label in data.train[target]])
    test_texts, truth = sets.labelled_rows(test, target)

    def train(rows=(), **options):
        labels = {source: data.train[source]}
        if rows := set(rows):
            labels[target] = [label if row in rows else None for row, label in enumerate(data.train[target])]
        common = {"target": target, "keywords": data.keywords, "seed": seed, "threads": threads}
        return pyaan.train(texts, labels, **common, **options)

    def f1(model):
        return 100 * f1_score(truth, list(model.predict(test_texts)), pos_label=sets.POSITIVE)

    def sure_positives(model):
        sure = model.predict_proba(test_texts)[:, list(model.classes_).index(sets.POSITIVE)] > SURE
        return np.sum(np.array(truth)[sure] == sets.POSITIVE), sure.sum()

    first = train()
    suggested = known[first.suggest_texts([texts[row] for row in known], PICKS)]
    rows = rng.choice(known, CALIBRATION_TEXTS, replace=False)
    calibrated = train(validation=([texts[r] for r in rows], {target: [data.train[target][r] for r in rows]}))
    scores = f1(first), f1(train(rows[:PICKS].tolist())), f1(train(suggested.tolist()))
    return *scores, *sure_positives(first), *sure_positives(calibrated)


def main():
    parser = harness.parser(__doc__, sets=("chest_findings", "cebab"), data="required", threads=1, seeds=1)
    args = parser.parse_args()
    warnings.simplefilter("ignore", pyaan.PyaanWarning)
    harness.print_head(
        "pair", "F1", "with random", "with suggested", f"right above {SURE}", "once calibrated"
    )

    def print_mean(name, results):
        right, sure, right_after, sure_after = np.sum(results, axis=0)[3:].astype(int)
        harness.print_row(
            name, *np.mean(results, axis=0)[:3], f"{right} of {sure}", f"{right_after} of {sure_after}"
        )

    for name in args.sets:
        data, results = sets.load(args.data / "aspect" / name), []
        # Each aspect is the target once, with the next one labelled.
        for target, source in zip(data.sources, np.roll(data.sources, -1).tolist(), strict=True):
            results += [trial(data, source, target, seed, args.threads) for seed in range(args.seeds)]
            print_mean(f"{source} to {target}", results[-args.seeds :])
        print_mean(f"**{name}**", results)


if __name__ == "__main__":
    main()
