"""The AAN's accuracy: pyaan's defaults, what each part adds, and the tables and figures of its paper.

Each result is kept in --cache, so a run resumes where it stopped; empty that folder after
changing the code.
"""

import math
from argparse import Namespace
from pathlib import Path

import numpy as np

from benchmarks import harness
from benchmarks.aspects.baselines import keyword_clauses, msda, negation_rule, svm
from benchmarks.aspects.runs import SAMPLE, Runs
from benchmarks.aspects.sets import DOMAIN_TARGET, FINDINGS, HOASA, NO_OPINION

CEBAB, CHEST, HOTELS = "cebab", "chest_xray", "hotels_to_restaurants"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
BASELINES = {"SVM": svm, "mSDA": msda, "keyword clauses": keyword_clauses}

# The score is balanced accuracy, so classes are balanced too.
SMALLER = {"preset": "paper", "exact": False, "hidden": 48, "batch_size": 32, "class_weight": "balanced"}
SCHEDULES = {CHEST: SMALLER | {"lr": 0.002, "epochs": 24}, HOTELS: SMALLER | {"lr": 0.004, "epochs": 4}}
PAPER_SYSTEMS = {
    "SourceOnly": {"mode": "supervised"},
    "AAN-NA": {"adversary": 0},
    "AAN-NR": {"mode": "no relevance"},
    "AAN-Full": {},
}
TABLE_SOURCES = {CHEST: None, HOTELS: ["room"]}  # None: all
ABLATION_PAIRS = {
    CHEST: [("effusion", "airspace_disease"), ("cardiomegaly", "effusion")],
    HOTELS: [("room", DOMAIN_TARGET)],
}
PARTS = {
    "defaults": {},
    "`self_training=0`": {"self_training": 0},
    "`ngrams=0`": {"ngrams": 0},
    "`clauses=False`": {"clauses": False},
    "`clauses=True`": {"clauses": True},
    "`adversary=0.1`": {"adversary": 0.1},
    "the stable preset's adversary": {"adversary": 0.3, "recipe": {"stable": True}},
    "`reconstruction=0.1`": {"reconstruction": 0.1},
    "`transform_penalty=1`": {"transform_penalty": 1},
}
REMEDIES = {
    "the stable preset": {},
    "the paper's discriminator": {"stable": False},
    "no marginal discriminator": {"marginal_until": 0},
    "no entropy term": {"entropy": 0},
    "no class floor": {"least_share": 0},
    "relevance not detached": {"detached_relevance": False},
    "no averaging": {"averaging": 0},
    "`reconstruction=1`": {"reconstruction": 1},
}


def pairs_of(runs, name, sources=None):
    data = runs.load(name)
    return [(source, target) for source in sources or data.sources for target in data.targets(source)]


def default_scores(runs, name, pairs, seeds, **settings):
    """[seeds, pairs]. One model serves all the targets of a labelled aspect."""
    return np.array(
        [[runs.train(name, s, seed=seed, **settings)["scores"][t] for s, t in pairs] for seed in range(seeds)]
    )


def paper_run(runs, name, source, target, seed=0, **options):
    if "mode" not in options:  # the other modes train one model for all targets
        options["targets"] = [target]
    return runs.train(name, source, seed=seed, **SCHEDULES[name], **options)


def paper_score(runs, name, pairs, seeds, **options):
    scores = [
        paper_run(runs, name, s, t, seed, **options)["scores"][t] for s, t in pairs for seed in range(seeds)
    ]
    return float(np.mean(scores))


def defaults(runs, args, title="defaults", **settings):
    harness.print_head(title, "mean", "by seed", "worst pair", "too sure", "opposite labels")
    for name in args.sets:
        pairs = pairs_of(runs, name)
        scores = default_scores(runs, name, pairs, args.seeds, **settings)
        by_seed = ", ".join(f"{mean:.1f}" for mean in scores.mean(1))
        worst = f"{scores.mean(0).min():.1f} ({' > '.join(pairs[scores.mean(0).argmin()])})"
        details = [
            runs.train(name, s, seed=seed, **settings)["details"][t]
            for s, t in pairs
            for seed in range(args.seeds)
        ]
        harness.print_row(name, scores.mean(), by_seed, worst, *np.mean(details, 0))


def no_opinion(runs, args):
    """Three classes on hoasa: the third is a label in training, or the setting for nulls."""
    args = Namespace(sets=[HOASA], seeds=args.seeds)
    defaults(runs, args, "as a label", no_opinion=["train", "test"])
    defaults(runs, args, "`unmentioned=`", no_opinion=["test"], unmentioned=NO_OPINION)


def pretrained(runs, args):
    defaults(runs, args, MINILM, vectors=MINILM)


def seconds(runs, args):
    harness.print_head("training time", "seconds")
    for name in args.sets:
        harness.print_row(name, runs.seconds(name))


def baselines(runs, args):
    harness.print_head("baselines", *args.sets)
    for system, fit in BASELINES.items():
        scores = ([runs.baseline(n, fit)[s][t] for s, t in pairs_of(runs, n)] for n in args.sets)
        harness.print_row(system, *map(np.mean, scores))
    rule = {
        n: [runs.baseline(n, negation_rule)[s][t] for s, t in pairs_of(runs, n)]
        for n in args.sets
        if n in (CHEST, FINDINGS)
    }
    harness.print_row("negation rule", *(np.mean(rule[n]) if n in rule else "" for n in args.sets))


def findings(runs, args):
    """Each target's F1, as a mean over the other findings as the labelled one."""
    pairs, targets = pairs_of(runs, FINDINGS), runs.load(FINDINGS).sources
    harness.print_head("F1", *targets, "mean")

    def print_row(system, scores):
        means = [np.mean([x for x, pair in zip(scores, pairs, strict=True) if pair[1] == t]) for t in targets]
        harness.print_row(system, *means, np.mean(means))

    print_row("negation rule", [runs.baseline(FINDINGS, negation_rule)[s][t] for s, t in pairs])
    print_row("pyaan", default_scores(runs, FINDINGS, pairs, args.seeds).mean(0))
    for system, capitals in (("wrapped at 45 columns", False), ("and in capitals", True)):
        print_row(
            system, default_scores(runs, FINDINGS, pairs, args.ablation_seeds, wrap=(45, capitals)).mean(0)
        )


def parts(runs, args):
    pairs = {name: ABLATION_PAIRS[name] if name == HOTELS else pairs_of(runs, name) for name in args.sets}
    harness.print_head("what each part adds", *args.sets)
    for part, settings in PARTS.items():
        scores = (default_scores(runs, n, pairs[n], args.ablation_seeds, **settings) for n in args.sets)
        harness.print_row(part, *map(np.mean, scores))


def systems(runs, args):
    """The paper's Tables 4 and 5."""
    for name in (name for name in SCHEDULES if name in args.sets):
        harness.print_head(f"the paper's systems on {name}", *BASELINES, *PAPER_SYSTEMS, "In-Domain")
        rows, seeds = [], args.ablation_seeds
        for source, target in pairs_of(runs, name, TABLE_SOURCES[name]):
            in_domain = {"mode": "supervised", "adversary": 0} if name == HOTELS else {"mode": "supervised"}
            rows.append(
                [runs.baseline(name, fit)[source][target] for fit in BASELINES.values()]
                + [paper_score(runs, name, [(source, target)], seeds, **o) for o in PAPER_SYSTEMS.values()]
                + [paper_score(runs, name, [(target, target)], seeds, **in_domain)]
            )
            harness.print_row(f"{source} > {target}", *rows[-1])
        harness.print_row("mean", *np.mean(rows, axis=0))


def stable_scores(runs, name, source, target, seeds, **changes):
    return default_scores(
        runs, name, [(source, target)], seeds, targets=[target], preset="stable", **changes
    )[:, 0]


def stable(runs, args):
    systems = {"stable": {}, "no adversary": {"adversary": 0}}
    harness.print_head(
        '`preset="stable"`', *(f"{system}{part}" for system in systems for part in ("", ", by seed"))
    )
    for name in (name for name in SCHEDULES if name in args.sets):
        for source, target in pairs_of(runs, name):
            cells = []
            for changes in systems.values():
                scores = stable_scores(runs, name, source, target, args.seeds, **changes)
                cells += [scores.mean(), ", ".join(f"{score:.1f}" for score in scores)]
            harness.print_row(f"{source} > {target}", *cells)


def remedies(runs, args):
    """The stable preset, less one of its remedies at a time."""
    pairs = {CHEST: pairs_of(runs, CHEST), HOTELS: pairs_of(runs, HOTELS, ["room", "cleanliness"])}
    harness.print_head("remedies", *pairs)
    for remedy, recipe in REMEDIES.items():
        changes = {"recipe": recipe} if recipe else {}
        scores = (
            [stable_scores(runs, name, *pair, args.ablation_seeds, **changes) for pair in own]
            for name, own in pairs.items()
        )
        harness.print_row(remedy, *map(np.mean, scores))


def full_size(runs, args):
    """From room to restaurants at the paper's width and length, with balanced classes."""
    harness.print_head("full size", "by seed")
    stable = {"preset": "stable", "epochs": 20, "lr": 0.001, "hidden": 150, "batch_size": 64, "exact": True}
    systems = {"stable": stable, "no adversary": stable | {"adversary": 0}, "paper": {"preset": "paper"}}
    for title, system in systems.items():
        pair = ABLATION_PAIRS[HOTELS]
        scores = default_scores(runs, HOTELS, pair, args.ablation_seeds, class_weight="balanced", **system)
        harness.print_row(title, ", ".join(f"{score:.1f}" for score in scores[:, 0]))


def curves(runs, args):
    """Whether the schedules are long enough: the mean score after each quarter of the steps."""
    harness.print_head("learning curves", "steps", "1/4", "2/4", "3/4", "4/4")
    for name in (name for name in SCHEDULES if name in args.sets):
        for system in ("AAN-NA", "AAN-NR", "AAN-Full"):
            results = [
                (paper_run(runs, name, source, target, seed, **PAPER_SYSTEMS[system]), target)
                for source, target in pairs_of(runs, name, TABLE_SOURCES[name])
                for seed in range(args.ablation_seeds)
            ]
            curve = np.mean([[stage[target] for stage in result["curve"]] for result, target in results], 0)
            quarter = len(curve) // 4
            harness.print_row(f"{name}, {system}", results[0][0]["steps"], *curve[quarter - 1 :: quarter])


def ablations(runs, args):
    """The paper's Tables 6 and 7 and its Figure 6."""
    variants = {
        "AAN-Full": {},
        "AAN-Full without reconstruction": {"reconstruction": 0},
        "AAN-NA": {"adversary": 0},
        "AAN-NA without reconstruction": {"adversary": 0, "reconstruction": 0},
        "lambda_tr = 0": {"transform_penalty": 0},
        "lambda_tr = infinity": {"transform_penalty": math.inf},
        "target side balanced by its labels": {"even_target": True},
        "1 keyword an aspect": {"keywords": 1},
        "3 keywords an aspect": {"keywords": 3},
    }
    names = [name for name in SCHEDULES if name in args.sets]
    harness.print_head("the paper's ablations", *names)
    for variant, options in variants.items():
        scores = (paper_score(runs, n, ABLATION_PAIRS[n], args.ablation_seeds, **options) for n in names)
        harness.print_row(variant, *scores)


def encodings(runs, args):
    """The paper's Figures 4 and 5. The heat map and the neighbours' texts go to the cache folder."""
    from matplotlib.figure import Figure

    variants = {
        "no adversary, no reconstruction": {"adversary": 0, "reconstruction": 0},
        "adversary, no reconstruction": {"reconstruction": 0},
        "adversary and reconstruction": {},
    }
    figure, neighbours = Figure(figsize=(10, 3.4), layout="constrained"), []
    harness.print_head(
        "encodings", "gap between the sides", "% near 0", "deviation", "% of neighbours that agree"
    )
    for axes, (variant, options) in zip(figure.subplots(1, 3), variants.items(), strict=True):
        result = paper_run(runs, HOTELS, *ABLATION_PAIRS[HOTELS][0], **options)
        vectors = np.array(result["encodings"])
        figure.colorbar(axes.imshow(np.abs(vectors), cmap="magma"), shrink=0.7)
        axes.set(title=variant, xticks=[], yticks=[SAMPLE / 2, 1.5 * SAMPLE])
        axes.set_yticklabels(["hotels", "restaurants"], rotation=90, va="center")
        gap = np.linalg.norm(vectors[:SAMPLE].mean(0) - vectors[SAMPLE:].mean(0)) / np.linalg.norm(
            vectors.std(0)
        )
        faint = 100 * np.mean(np.abs(vectors) < 0.01 * np.abs(vectors).max())
        harness.print_row(variant, f"{gap:.2f}", faint, f"{vectors.std():.3f}", result["neighbours_agree"])
        neighbours += [f"{variant}\nrestaurant: {a}\nnearest hotel: {b}\n" for a, b in result["neighbours"]]
    figure.savefig(runs.cache / "encodings.png", dpi=80)
    (runs.cache / "neighbours.txt").write_text("\n".join(neighbours), encoding="utf-8")


def main() -> None:
    parser = harness.parser(
        __doc__,
        sections=(
            seconds,
            defaults,
            no_opinion,
            pretrained,
            baselines,
            findings,
            parts,
            systems,
            stable,
            remedies,
            full_size,
            curves,
            ablations,
            encodings,
        ),
        sets=(CEBAB, CHEST, FINDINGS, HOASA, HOTELS),
        data="required",
        threads=1,
        seeds=3,  # for the section `defaults`
        ablation_seeds=2,  # for the others
    )
    parser.add_argument("--cache", type=Path, default=Path("build/aspects"))
    args = parser.parse_args()
    args.cache.mkdir(parents=True, exist_ok=True)
    for section in args.sections:
        section(Runs(args.data, args.cache, args.threads), args)


if __name__ == "__main__":
    main()
