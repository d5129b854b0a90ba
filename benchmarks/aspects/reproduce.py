"""Trains the AAN on its authors' four generated tasks: the paper's preset, at full size and made small,
the stable one, and pyaan's defaults. It needs no data, and prints each run's accuracy on the target as it ends."""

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
STABLE = Size(50_000, {"preset": "stable", "class_weight": {}})  # The classes are even already.


def run(title, size, args):
    systems = {"as it is": {}} | ({"no adversary": {"adversary": 0}} if args.ablate else {})
    harness.print_head(title, "seed", "system", "accuracy", "attempts")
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
                model = train.fit(data, replace(recipe, **changes), settings)
                accuracy = 100 * model.evaluate(test, progress=False).accuracy
                harness.print_row(task, seed, system, accuracy, model.history_[-1].get("attempt", 1))


def main():
    sizes = {"quick": QUICK, "paper": FULL, "stable": STABLE, "defaults": DEFAULTS}
    parser = harness.parser(__doc__, sets=tasks.TASKS, data=None, threads=1, seeds=1)
    parser.add_argument("system", choices=sizes)
    parser.add_argument("--ablate", action="store_true", help="also train without the adversary")
    args = parser.parse_args()
    warnings.simplefilter("ignore", pyaan.PyaanWarning)
    run(args.system, sizes[args.system], args)


if __name__ == "__main__":
    main()
