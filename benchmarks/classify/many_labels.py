"""Thousands of labels: beside fastText's hierarchical softmax and Omikuji's label tree, and as labels grow."""

import os
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

from benchmarks import harness
from benchmarks.classify import sets

SETS = {
    "tib_sid_en": "many",
    "reddit_titles": "many",
    "jobbert": "many",
    "cooking": "classify",
    "langid": "classify",
}
RATES = (1.0, 0.5, 0.25, 0.1)  # fastText takes the first at which it does not diverge
TOP = 5


class Pyaan:
    def __init__(self):
        import pyaan

        self.package = pyaan

    def train(self, path, threads, seed):
        self.model = self.package.train(path, threads=threads, seed=seed)
        self.model.threads = 1
        self.save = self.model.save

    def top(self, texts):
        return self.model.predict_top(texts, TOP).labels


class FastText:
    def __init__(self, package="fasttext", **settings):
        self.package, self.settings = __import__(package, fromlist=["_"]), settings

    def train(self, path, threads, seed):
        options = {"loss": "hs", "epoch": 25, "thread": threads, "seed": seed + 1, "verbose": 0}
        self.model = self.package.train_supervised(str(path), **options | self.settings)
        self.save = self.model.save_model

    def top(self, texts):
        return self.model.predict(texts, k=TOP)[0]


class Omikuji:
    """One tree over tf-idf of words and bigrams, whose time counts."""

    def __init__(self):
        import omikuji
        from sklearn import datasets, feature_extraction, preprocessing

        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Its progress bars would bury the table.
        self.package, self.write = omikuji, datasets.dump_svmlight_file
        self.coder = preprocessing.MultiLabelBinarizer(sparse_output=True)
        self.words = feature_extraction.text.TfidfVectorizer(
            ngram_range=(1, 2), token_pattern=r"\S+", min_df=2, sublinear_tf=True
        )

    def train(self, path, threads, seed):
        table = harness.read_table(path)
        features, labels = self.words.fit_transform(table["text"]), self.coder.fit_transform(table["label"])
        kept = np.flatnonzero(np.diff(features.indptr))  # Omikuji cannot read a text without features.
        features, labels = features[kept], labels[kept]
        with open(path.with_name("svmlight"), "wb") as file:
            file.write(b"%d %d %d\n" % (*features.shape, labels.shape[1]))
            self.write(features, labels, file, multilabel=True)
        settings = self.package.Model.default_hyper_param()
        settings.n_trees = 1
        self.model = self.package.Model.train_on_data(file.name, settings, threads)
        self.model.init_prediction_thread_pool(1)

    def top(self, texts):
        rows = (
            zip(row.indices.tolist(), row.data.tolist(), strict=True) for row in self.words.transform(texts)
        )
        return [[self.coder.classes_[code] for code, _ in self.model.predict(row, top_k=TOP)] for row in rows]

    def save(self, path):
        self.model.save(path)


def measure(system, options, files, threads, seed, clock):
    """None if training diverges."""
    warnings.simplefilter("ignore")
    contender, clock = globals()[system](**options), getattr(time, clock)

    def timed(call):
        start = clock()
        return call(), clock() - start

    try:
        _, seconds = timed(lambda: (contender.train(files.train, threads, seed), contender.top(["a"])))
    except RuntimeError as error:
        if "NaN" not in str(error):
            raise
        return None
    peak, test = harness.memory_bytes("VmHWM"), harness.read_table(files.test)
    best = [row[0].removeprefix(harness.LABEL) if len(row) else "" for row in contender.top(test["text"])]
    predicting = harness.race({"top": lambda: contender.top(test["text"])}, 3, timed)["top"]
    with tempfile.TemporaryDirectory() as folder:
        contender.save(f"{folder}/model")
        size = sum(file.stat().st_size for file in Path(folder).rglob("*") if file.is_file())
    right = np.mean([guess in labels for guess, labels in zip(best, test["label"], strict=True)])
    return [100 * float(right), seconds, 1e6 * predicting / len(best), size / 1e6, peak / 1e6]


def run(args, system, files, seeds=1, **options):
    """P@1, seconds to train, microseconds for a text's top labels, and megabytes of file and of memory."""
    clock = "process_time" if args.cpu_time else "perf_counter"
    runs = [
        harness.in_fresh_process(measure, system, options, files, args.threads, seed, clock)
        for seed in range(seeds)
    ]
    return None if None in runs else np.mean(runs, 0).tolist()


def prepared(args, name, folder):
    if SETS[name] == "classify":
        return sets.prepare(sets.raw(args.data, name), folder)
    for part in ("train", "test"):
        table = harness.read_table(args.data / "many" / name / f"{part}.jsonl.gz")
        lists = (own if isinstance(own, list) else [own] for own in table["label"])
        labels = [["_".join(str(label).split()) for label in own] for own in lists]
        harness.write_fasttext(folder / part, map(sets.tidy, table["text"]), labels)
    return sets.Files(folder / "train", folder / "test")


def generated(folder, labels, texts):
    """Texts of 16 words by Zipf's law and 4 of their label's own 6, which other labels use too."""
    random = np.random.default_rng(0)
    own = random.integers(labels, size=(labels, 6))
    for part, count in (("train", texts), ("test", 5000)):
        codes = random.permutation(max(count, labels))[:count] % labels
        common, cues = (
            random.zipf(1.3, (count, 16)) % 200_000,
            own[codes[:, None], random.integers(6, size=(count, 4))],
        )
        words = np.c_[common, 200_000 + cues] * 2654435761 % 2**28  # Spelt unlike their neighbours.
        harness.write_fasttext(
            folder / part, (" ".join(map("{:x}".format, row)) for row in words.tolist()), codes.tolist()
        )
    return sets.Files(folder / "train", folder / "test")


def real(args):
    if not args.data:
        return print("`real` needs --data")
    harness.print_head("set", "system", "P@1", "training, s", f"top {TOP}, µs", "file, MB", "memory, MB")
    for name in args.sets:
        with tempfile.TemporaryDirectory() as folder:
            files = prepared(args, name, Path(folder))
            harness.print_row(name, "pyaan", *run(args, "Pyaan", files, args.seeds))
            for rate in RATES if "fasttext" in args.peers else ():
                if figures := run(args, "FastText", files, lr=rate):
                    harness.print_row("", f"fastText, rate {rate:g}", *figures)
                    break
            if "omikuji" in args.peers:
                harness.print_row("", "Omikuji", *run(args, "Omikuji", files))


def growth(args):
    harness.print_head("labels", "P@1", "training, s", f"top {TOP}, µs", "file, MB", "memory, MB")
    for labels in (3000, 30_000, 100_000, 300_000):
        with tempfile.TemporaryDirectory() as folder:
            harness.print_row(f"{labels:,}", *run(args, "Pyaan", generated(Path(folder), labels, args.texts)))


def drop_in(args):
    harness.print_head(
        '`loss="hs"`, 10,000 labels', "P@1", "training, s", f"top {TOP}, µs", "file, MB", "memory, MB"
    )
    with tempfile.TemporaryDirectory() as folder:
        files = generated(Path(folder), 10_000, 100_000)
        for package in ("fasttext", "pyaan.fasttext"):
            harness.print_row(package, *run(args, "FastText", files, package=package, lr=0.5))


def main() -> None:
    parser = harness.parser(__doc__, sections=(real, growth, drop_in), sets=SETS, seeds=3, texts=300_000)
    parser.add_argument(
        "--peers", nargs="*", choices=["fasttext", "omikuji"], default=["fasttext", "omikuji"]
    )
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine, best with --threads 1")
    args = parser.parse_args()
    for section in args.sections:
        section(args)


if __name__ == "__main__":
    main()
