"""What `source=` does to accuracy: where sources leak, where they do not, with many classes, and by strength."""

import numpy as np

import pyaan
from benchmarks import harness
from benchmarks.sources import sets

STRENGTHS = (0.1, 0.3, 1, 3, 10, 30)
SOURCES_PER_CLASS = {"ag_news_20k": 5, "banking77": 6}


def train_seeds(table, args, **options):
    tables = table if callable(table) else lambda seed: table
    return [
        pyaan.train(tables(seed), seed=seed, threads=args.threads, **options) for seed in range(args.seeds)
    ]


def mean_scores(models, parts, names, half=None):
    def score(model, table):
        among = True if half is None else sets.is_development(table) == half
        return sets.balanced_accuracy(model.predict(table["text"]), table, among)

    return sets.slashed(np.mean([[score(model, parts[name]) for name in names] for model in models], 0))


def plans(models):
    return ", ".join(sorted({f"{model.settings['adversary']:g}" for model in models}))


def plain_beside_robust(data, args, halves):
    extra = ["R / U, development half", "R / U, other half"] if halves else []
    harness.print_head("K-test / R / U", "plain", "`source=`", *extra, "strength")
    for name, parts in data.items():
        plain, robust = (train_seeds(parts["k_train"], args, source=source) for source in (None, "source"))
        by_half = [mean_scores(robust, parts, "ru", half) for half in (True, False) if halves]
        whole = (mean_scores(models, parts, sets.TESTS) for models in (plain, robust))
        harness.print_row(name, *whole, *by_half, plans(robust))


def leaking(args):
    plain_beside_robust(sets.load(args), args, halves=True)


def not_leaking(args):
    data = sets.load(args)
    harness.print_head("trained on", "scored on", "plain", "`source=`", "strength")
    for name, parts in data.items():

        def shuffled(seed, table=parts["k_train"]):
            return table | {"source": np.random.default_rng(seed).permutation(table["source"])}

        for title, table, scored_on, names in (
            ("U", parts["u"], "K-test / R", ("k_test", "r")),
            ("K, sources shuffled", shuffled, "K-test / R / U", sets.TESTS),
        ):
            plain, robust = (train_seeds(table, args, source=source) for source in (None, "source"))
            scores = (mean_scores(models, parts, names) for models in (plain, robust))
            harness.print_row(f"{name}: {title}", scored_on, *scores, plans(robust))
    for name in data.keys() & sets.UNSPLIT:
        as_collected(args.data / "source" / name / "all.jsonl.gz", args)
    if args.data:
        by_language(args.data / "wide" / "hplt_quality", args)


def by_language(folder, args):
    """Web pages, where each source is a language and so has words of its own."""
    train, test = (harness.read_table(folder / f"{part}.jsonl.gz") for part in ("train", "test"))
    plain, robust = (train_seeds(train, args, source=source) for source in (None, "source"))
    areas = (100 * np.mean([model.evaluate(test).auc for model in models]) for models in (plain, robust))
    harness.print_row(f"{folder.name}, by language", "its test set: AUC", *areas, plans(robust))


def as_collected(path, args):
    """A set as it was collected, scored on a fifth of its texts."""
    table = harness.read_table(path)
    train, test = (
        {c: [v for row, v in enumerate(table[c]) if (row % 5 == 0) == held] for c in table} for held in (0, 1)
    )
    plain, robust = (train_seeds(train, args, source=source) for source in (None, "source"))
    scores = (
        [[s.accuracy, s.balanced_accuracy] for s in (m.evaluate(test) for m in models)]
        for models in (plain, robust)
    )
    means = (sets.slashed(100 * np.mean(pairs, 0)) for pairs in scores)
    harness.print_row(
        f"{path.parent.name}, as collected", "a fifth: accuracy / balanced", *means, plans(robust)
    )


def with_made_up_sources(folder, per_class):
    """Real texts. Each class gets its own sources, and a text carries each of its source's four made-up
    words with probability 0.35."""
    random = np.random.default_rng(0)

    def read(part):
        table = harness.read_table(folder / f"{part}.txt.gz")
        return [(label, text) for (label,), text in zip(table["label"], table["text"], strict=True)]

    def signed(rows, first_source):
        texts, sources = [], []
        for label, text in rows:
            sources.append(int(first_source(classes.index(label)) * per_class + random.integers(per_class)))
            texts.append(" ".join([text, *(names[sources[-1]][random.random(4) < 0.35])]))
        return {"text": texts, "label": [label for label, _ in rows], "source": sources}

    train, test = read("train"), read("test")
    classes = sorted({label for label, _ in train})
    count = len(classes)
    letters = random.integers(ord("a"), ord("z") + 1, (2 * count * per_class, 4, 6), np.uint8)
    names = letters.view("S6")[..., 0].astype(str)
    return {
        "k_train": signed(train, lambda own: own),
        "k_test": signed(test, lambda own: own),
        "r": signed(test, lambda own: (own + random.integers(1, count)) % count),
        "u": signed(test, lambda own: count + own),
    }


def many_classes(args):
    made_up = {
        name: with_made_up_sources(args.data / "classify" / name, count)
        for name, count in SOURCES_PER_CLASS.items()
        if args.data and name in args.sets
    }
    if made_up:
        plain_beside_robust(made_up, args, halves=False)


def strengths(args):
    data = sets.load(args)
    harness.print_head("K-test / R / U", *data)
    for strength in STRENGTHS:
        options = {"source": "source", "adversary": strength}
        scores = (
            mean_scores(train_seeds(p["k_train"], args, **options), p, sets.TESTS) for p in data.values()
        )
        harness.print_row(f"`adversary={strength}`", *scores)


def main() -> None:
    sections = leaking, not_leaking, many_classes, strengths
    names = *sets.UNSPLIT, *sets.SPLIT, *SOURCES_PER_CLASS
    args = harness.parser(__doc__, sections=sections, sets=names, seeds=3).parse_args()
    for section in args.sections:
        section(args)


if __name__ == "__main__":
    main()
