"""What `source=` does to accuracy: where sources leak, where they do not, and with many classes."""

import gzip

import numpy as np
import source_sets as sets

import pyaan

PREFIX = "__label__"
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
    return ", ".join(sorted({"{adversary:g} x {epochs}".format(**model.settings) for model in models}))


def leaking(data, args, halves):
    extra = ["R / U, development half", "R / U, other half"] if halves else []
    sets.print_head("K-test / R / U", "plain", "`source=`", *extra, "strength x epochs")
    for name, parts in data.items():
        plain, robust = (train_seeds(parts["k_train"], args, source=source) for source in (None, "source"))
        by_half = [mean_scores(robust, parts, "ru", half) for half in (True, False) if halves]
        whole = (mean_scores(models, parts, sets.TESTS) for models in (plain, robust))
        sets.print_row(name, *whole, *by_half, plans(robust))


def not_leaking(data, args):
    sets.print_head("trained on", "scored on", "plain", "`source=`", "strength x epochs")
    for name, parts in data.items():

        def shuffled(seed, table=parts["k_train"]):
            return table | {"source": np.random.default_rng(seed).permutation(table["source"])}

        for title, table, scored_on, names in (
            ("U", parts["u"], "K-test / R", ("k_test", "r")),
            ("K, sources shuffled", shuffled, "K-test / R / U", sets.TESTS),
        ):
            plain, robust = (train_seeds(table, args, source=source) for source in (None, "source"))
            scores = (mean_scores(models, parts, names) for models in (plain, robust))
            sets.print_row(f"{name}: {title}", scored_on, *scores, plans(robust))


def natural(path, args):
    """A set as it was collected, scored on a fifth of its texts."""
    table = sets.read(path)
    train, test = (
        {c: [v for row, v in enumerate(table[c]) if (row % 5 == 0) == held] for c in table} for held in (0, 1)
    )
    plain, robust = (train_seeds(train, args, source=source) for source in (None, "source"))
    scores = (
        [[s.accuracy, s.balanced_accuracy] for s in (m.evaluate(test) for m in models)]
        for models in (plain, robust)
    )
    means = (sets.slashed(100 * np.mean(pairs, 0)) for pairs in scores)
    sets.print_row(f"{path.parent.name}, as collected", "a fifth: accuracy / balanced", *means, plans(robust))


def with_made_up_sources(folder, per_class):
    """Real texts. Each class gets its own sources, and a text carries each of its source's four made-up
    words with probability 0.35."""
    random = np.random.default_rng(0)

    def read(part):
        with gzip.open(folder / f"{part}.txt.gz", "rt", encoding="utf-8", newline="\n") as file:
            return [line.removeprefix(PREFIX).strip().split(" ", 1) for line in file]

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


def main():
    args = sets.parser(__doc__).parse_args()
    data = sets.load(args.data, unsplit=True)
    leaking(data, args, halves=True)
    not_leaking(data, args)
    if args.data:
        for path in sorted(args.data.glob("source/*/all.jsonl.gz")):
            natural(path, args)
        folder = args.data / "classify"
        made_up = {
            name: with_made_up_sources(folder / name, count) for name, count in SOURCES_PER_CLASS.items()
        }
        leaking(made_up, args, halves=False)


if __name__ == "__main__":
    main()
