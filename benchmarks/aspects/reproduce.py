"""Trains the AAN on its authors' four generated tasks: the presets with and without the adversary,
and pyaan's defaults. It needs no data, and prints each run's accuracy on the target as it ends."""

import warnings
from dataclasses import dataclass, replace

import pyaan
from benchmarks import harness
from benchmarks.aspects import tasks
from pyaan.aan import train


@dataclass(frozen=True)
class Size:
    documents: int  # on each side
    settings: dict


DEFAULTS = Size(10_000, {})
FULL = Size(50_000, {"preset": "paper", "exact": False, "epochs": 5})
# The documents stay as many, since word vectors learn an opinion's sign from few telling neighbours.
QUICK = Size(50_000, FULL.settings | {"epochs": 2, "batch_size": 32, "hidden": 48})
STABLE = Size(50_000, QUICK.settings | {"preset": "stable", "epochs": 1, "lr": 0.002})


def run(title, size, systems, args):
    harness.print_head(title, "seed", "system", "accuracy", "after each stage")
    for seed in range(args.seeds):
        for task in args.sets:
            labelled, unlabeled, test = tasks.generate(task, size.documents, seed)
            data, recipe, settings = train.prepare(
                labelled["text"],
                labelled[tasks.LABELLED],
                label=tasks.LABELLED,
                target=tasks.TARGET,
                keywords=tasks.KEYWORDS,
                unlabeled=unlabeled,
                seed=seed,
                threads=args.threads,
                **size.settings,
            )
            for system, changes in systems.items():
                curve = learning_curve(data, replace(recipe, **changes), settings, test)
                harness.print_row(task, seed, system, curve[-1], " ".join(f"{score:.0f}" for score in curve))


def learning_curve(data, recipe, settings, test):
    curve = []

    def score(model):
        del curve[len(model.history_) - 1 :]  # of an attempt that ended swapped
        curve.append(100 * model.evaluate(test, progress=False).accuracy)

    train.fit(data, recipe, settings, watch=score)
    return curve


def quick(args):
    run("the preset, made small", QUICK, {"adversary": {}, "no adversary": {"adversary": 0}}, args)


def paper(args):
    run("the preset", FULL, {"adversary": {}, "no adversary": {"adversary": 0}}, args)


def stable(args):
    run("the stable preset, made small", STABLE, {"adversary": {}, "no adversary": {"adversary": 0}}, args)


def defaults(args):
    run("pyaan's defaults", DEFAULTS, {"defaults": {}}, args)


def defaults_without_adversary(args):
    run("pyaan's defaults", DEFAULTS, {"no adversary": {"adversary": 0}}, args)


def main():
    sections = (quick, paper, stable, defaults, defaults_without_adversary)
    args = harness.parser(
        __doc__, sections=sections, sets=tasks.TASKS, data=None, threads=1, seeds=1
    ).parse_args()
    warnings.simplefilter("ignore", pyaan.PyaanWarning)
    for section in args.sections:
        section(args)


if __name__ == "__main__":
    main()
