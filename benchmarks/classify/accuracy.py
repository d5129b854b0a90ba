"""Accuracy with no settings on sets of other kinds, beside fastText and two SVMs; and with few labelled texts."""

import random
import statistics
import tempfile
import warnings
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

import pyaan
from benchmarks import harness
from benchmarks.classify import sets

WIDE = ("trec", "sst5", "tweeteval_offensive", "shopping_zh", "tatoeba_lid", "hplt_quality")
WIDE += ("ohsumed23", "afrisenti_hausa", "dsl2015", "surnames")
TAGGED = ("goemotions",)
GRADED = {"emobank_valence": "graded/emobank_valence", "sst5": "wide/sst5"}
BY_AUC = {"hplt_quality"}  # Nine texts in ten have one label.
FEW = ("ag_news_20k", "banking77", "trec")
TEXTS_PER_LABEL, DRAWS = 10, 5
FASTTEXT_GRID = [
    {"dim": 16, "bucket": 1_000_000, "wordNgrams": 2, **length, **chars}
    for length in ({"lr": 0.5, "epoch": 5}, {"lr": 1.0, "epoch": 25})
    for chars in ({}, {"minn": 1, "maxn": 4})
]


def read(data, name, part):
    """Texts and labels."""
    if name in WIDE + TAGGED:
        table = harness.read_table(data / "wide" / name / f"{part}.jsonl.gz")
        return table["text"], table["label"] if name in TAGGED else list(map(str, table["label"]))
    table = harness.read_table(getattr(sets.raw(data, name), part))
    return table["text"], [label for (label,) in table["label"]]


def score(name, classes, scores, labels):
    """In percent. `scores` is [texts, classes]."""
    if name in BY_AUC:
        return 100 * roc_auc_score(np.array(labels) == classes[1], scores[:, 1] - scores[:, 0])
    return 100 * float(np.mean(np.array(classes)[scores.argmax(1)] == labels))


def tf_idf(with_chars):
    features = [TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"\S+", sublinear_tf=True)]
    if with_chars:
        features.append(TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 4), min_df=2, sublinear_tf=True))
    return make_union(*features)


def svm_scores(texts, labels, new_texts, with_chars):
    model = make_pipeline(tf_idf(with_chars), OneVsRestClassifier(LinearSVC(C=1 / (1 + with_chars))))
    return model.fit([*map(sets.tidy, texts)], labels).decision_function([*map(sets.tidy, new_texts)])


def svm(name, train, test, with_chars):
    scores = svm_scores(*train, test[0], with_chars)
    return score(name, sorted(set(train[1])), np.c_[-scores, scores] if scores.ndim == 1 else scores, test[1])


def fasttext_score(name, train, test, settings, threads, seed=0):
    import fasttext

    classes = sorted(set(train[1]))
    with tempfile.TemporaryDirectory() as folder:
        harness.write_fasttext(Path(folder, "train"), map(sets.tidy, train[0]), map(classes.index, train[1]))
        model = fasttext.train_supervised(
            f"{folder}/train", thread=threads, seed=seed + 1, verbose=0, **settings
        )
    scores = np.full((len(test[0]), len(classes)), -100.0)
    for row, labels, probabilities in zip(
        scores, *model.predict([*map(sets.tidy, test[0])], k=2), strict=True
    ):
        row[[int(label.removeprefix(harness.LABEL)) for label in labels]] = np.log(probabilities)
    return score(name, classes, scores, test[1])


def tuned_fasttext(name, train, test, args):
    """The best of the grid on a fifth of the training texts."""
    rows = random.Random(0).sample(list(zip(*train, strict=True)), len(train[0]))
    development, rest = (
        list(zip(*part, strict=True)) for part in (rows[: len(rows) // 5], rows[len(rows) // 5 :])
    )
    best = max(
        FASTTEXT_GRID, key=lambda settings: fasttext_score(name, rest, development, settings, args.threads)
    )
    return statistics.mean(
        fasttext_score(name, train, test, best, args.threads, seed) for seed in range(args.seeds)
    )


def wide(args):
    peers = [] if args.alone else ["fastText", "SVM, words", "SVM, words and characters"]
    harness.print_head("set", *peers, "pyaan", "its confidence less its accuracy")
    for name in [name for name in args.sets if name in WIDE]:
        train, test = read(args.data, name, "train"), read(args.data, name, "test")
        ours = []
        for seed in range(args.seeds):
            model = pyaan.train(*train, seed=seed, threads=args.threads)
            excess = model.predict_top(test[0]).probabilities.mean() - model.evaluate(*test).accuracy
            ours.append(
                [score(name, model.classes_, model.decision_function(test[0]), test[1]), 100 * excess]
            )
        theirs = peers and [
            tuned_fasttext(name, train, test, args),
            *(svm(name, train, test, c) for c in (0, 1)),
        ]
        harness.print_row(name + ", AUC" * (name in BY_AUC), *theirs, *np.mean(ours, 0).tolist())


def tagged(args):
    """Each system gives a text its best label, and any other that passes its own cut."""
    harness.print_head(
        "set", "SVM, words", "SVM, words and characters", "pyaan", "its confidence less its P@1"
    )
    for name in [name for name in args.sets if name in TAGGED]:
        train, test = read(args.data, name, "train"), read(args.data, name, "test")
        binarizer = MultiLabelBinarizer().fit(train[1])
        truth, ours = binarizer.transform(test[1]), []

        def f1(given, truth=truth):
            return [100 * f1_score(truth, given, average=average) for average in ("micro", "macro")]

        svms = [svm_scores(train[0], binarizer.transform(train[1]), test[0], chars) for chars in (0, 1)]
        theirs = [f1(scores >= np.minimum(scores.max(1, keepdims=True), 0)) for scores in svms]
        for seed in range(args.seeds):
            model = pyaan.train(*train, seed=seed, threads=args.threads)
            excess = model.predict_top(test[0]).probabilities.mean() - model.evaluate(*test).precision_at_k
            ours.append([*f1(binarizer.transform(model.predict(test[0]))), 100 * excess])
        *scores, excess = np.mean(ours, 0).tolist()
        cells = ["{:.1f} / {:.1f}".format(*pair) for pair in (*theirs, scores)]
        harness.print_row(name + ", micro- / macro-F1", *cells, excess)


def graded(args):
    """Spearman's correlation in percent, and the root mean square error."""
    harness.print_head("set", "ridge, words", "ridge, words and characters", "pyaan", "`graded=True`")
    for name in [name for name in args.sets if name in GRADED]:
        train, test = (
            harness.read_table(args.data / GRADED[name] / f"{part}.jsonl.gz") for part in ("train", "test")
        )
        grades, true = (np.array(table["label"], float) for table in (train, test))
        ridges = (
            make_pipeline(tf_idf(chars), GridSearchCV(Ridge(), {"alpha": (0.3, 1, 3, 10)}, cv=3))
            for chars in (False, True)
        )
        theirs = [
            [ridge.fit([*map(sets.tidy, train["text"])], grades).predict([*map(sets.tidy, test["text"])])]
            for ridge in ridges
        ]
        ours = [
            [
                pyaan.train(train, graded=told, seed=seed, threads=args.threads).predict_grade(test["text"])
                for seed in range(args.seeds)
            ]
            for told in (None, True)
        ]
        scores = (
            np.mean([[100 * spearmanr(run, true)[0], np.sqrt(np.mean((run - true) ** 2))] for run in runs], 0)
            for runs in (*theirs, *ours)
        )
        harness.print_row(name, *("{:.1f} / {:.3f}".format(*pair) for pair in scores))


def draw(train, seed):
    by_label = {}
    for text, label in random.Random(seed).sample(list(zip(*train, strict=True)), len(train[0])):
        by_label.setdefault(label, []).append(text)
    rows = [(text, label) for label, texts in by_label.items() for text in texts[:TEXTS_PER_LABEL]]
    return [list(column) for column in zip(*rows, strict=True)]


def few_labels(args):
    few = ["10 texts a label: SVM, words and characters", "pyaan", "with vectors"]
    harness.print_head("set", *few, "all texts: pyaan", "with vectors", "its prediction speed over pyaan's")
    for name in [name for name in args.sets if name in FEW]:
        train, test = read(args.data, name, "train"), read(args.data, name, "test")

        def both(data, seed):
            return [
                pyaan.train(*data, vectors=v, seed=seed, threads=args.threads) for v in (None, args.vectors)
            ]

        def accuracies(pairs, test=test):
            return np.mean(
                [[100 * model.evaluate(*test).accuracy for model in pair] for pair in pairs], 0
            ).tolist()

        draws = [draw(train, seed) for seed in range(DRAWS)]
        baseline = statistics.mean(svm(name, data, test, with_chars=True) for data in draws)
        whole = [both(train, seed) for seed in range(args.seeds)]
        calls = {
            i: lambda model=model, texts=test[0]: model.predict(texts) for i, model in enumerate(whole[0])
        }
        seconds = harness.race(calls, 9)
        on_few = accuracies(map(both, draws, range(DRAWS)))
        harness.print_row(name, baseline, *on_few, *accuracies(whole), f"{seconds[0] / seconds[1]:.2f}x")


def main() -> None:
    parser = harness.parser(
        __doc__,
        sections=(wide, tagged, graded, few_labels),
        sets=dict.fromkeys((*WIDE, *TAGGED, *GRADED, *FEW)),
        data="required",
        seeds=3,
    )
    parser.add_argument("--vectors", default="sentence-transformers/all-MiniLM-L6-v2", help="for few_labels")
    parser.add_argument(
        "--alone", action="store_true", help="leave out the peers of `wide`, which take most of the time"
    )
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for section in args.sections:
        section(args)


if __name__ == "__main__":
    main()
