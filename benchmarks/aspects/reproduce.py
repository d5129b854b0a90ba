"""Trains the AAN on its authors' four generated tasks: the paper's preset with and without the adversary,
and pyaan's defaults. It needs no data, and prints each run's accuracy on the target as it ends."""

import warnings
from dataclasses import dataclass

import pyaan
from benchmarks import harness
from benchmarks.aspects import tasks
from pyaan.aan import train


@dataclass(frozen=True)
class Size:
    documents: int  # on each side
    labels: int
    settings: dict


DEFAULTS = Size(10_000, 10_000, {})
FULL = Size(50_000, 50_000, {"preset": "paper", "exact": False, "epochs": 5})
# With so few steps, the adversary needs more strength to move the encoder at all.
_SMALL = {"epochs": 6, "batch_size": 32, "lr": 0.002, "hidden": 64, "dim": 64, "adversary": 4}
QUICK = Size(50_000, 8000, FULL.settings | _SMALL)


def run(title, size, systems, args):
    harness.print_head(title, "seed", "system", "accuracy", "after each stage")
    for seed in range(args.seeds):
        for task in args.sets:
            data = tasks.generate(task, size.documents, seed)
            for system, settings in systems.items():
                curve = learning_curve(
                    *data, size.labels, seed=seed, threads=args.threads, **size.settings | settings
                )
                harness.print_row(task, seed, system, curve[-1], " ".join(f"{score:.0f}" for score in curve))


def learning_curve(labelled, unlabeled, test, labels, **settings):
    known = labelled[tasks.LABELLED][:labels] + [None] * (len(unlabeled) - labels)
    task = {
        "label": tasks.LABELLED,
        "target": tasks.TARGET,
        "keywords": tasks.KEYWORDS,
        "unlabeled": unlabeled,
    }
    curve = []

    def score(model):
        model.threads = settings["threads"]
        curve.append(100 * model.evaluate(test, progress=False).accuracy)

    train.fit(*train.prepare(labelled["text"], known, **task, **settings), watch=score)
    return curve


def quick(args):
    run("the preset, made small", QUICK, {"adversary": {}, "no adversary": {"adversary": 0}}, args)


def paper(args):
    run("the preset", FULL, {"adversary": {}, "no adversary": {"adversary": 0}}, args)


def defaults(args):
    run("pyaan's defaults", DEFAULTS, {"defaults": {}}, args)


def defaults_without_adversary(args):
    run("pyaan's defaults", DEFAULTS, {"no adversary": {"adversary": 0}}, args)


def main():
    sections = (quick, paper, defaults, defaults_without_adversary)
    args = harness.parser(
        __doc__, sections=sections, sets=tasks.TASKS, data=None, threads=1, seeds=1
    ).parse_args()
    warnings.simplefilter("ignore", pyaan.PyaanWarning)
    for section in args.sections:
        section(args)


if __name__ == "__main__":
    main()
