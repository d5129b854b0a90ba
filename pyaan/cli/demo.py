"""Train both models on synthetic data, each beside its baseline. Nothing is downloaded.

examples:
  pyaan demo
  pyaan demo --save demo      # keeps the data, the models and a report on each, to try other commands on
"""

import argparse
import json
import time
from pathlib import Path

import pyaan
from pyaan.base.model import Model
from pyaan.data import synthetic
from pyaan.runtime.messages import table

_LABELLED, _TARGET = "carcinoma", "necrosis"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=0, help="for the data and the models (default: 0)")
    parser.add_argument(
        "--save", type=Path, metavar="FOLDER", help="a new folder for the data, models and reports"
    )


def run(args: argparse.Namespace) -> None:
    if args.save:
        args.save.mkdir(parents=True)  # never an existing one, whose files could be overwritten
    reviews, reports = synthetic.reviews(seed=args.seed), synthetic.reports(seed=args.seed)
    robust = _show_sources(reviews, args.seed)
    transferred = _show_aspects(reports, args.seed)
    if args.save:
        _save(args.save, reviews, robust, reports, transferred)
        print(f"\nThe data, both models and a report on each are in {args.save}")


def _show_sources(reviews: synthetic.Reviews, seed: int) -> Model:
    print(f"1. SCBow on {len(reviews.train['text']):,} synthetic product reviews")
    print("In training, each product has only good or only bad reviews, so its name gives the label away.\n")
    tests = {
        "same products": reviews.seen,
        "verdicts reversed": reviews.reversed,
        "new products": reviews.unseen,
    }
    rows = [("accuracy", *tests, "training")]
    for name, source in (("no adversary", None), ('source="product"', "product")):
        start = time.perf_counter()
        model = pyaan.train(reviews.train, source=source, seed=seed, progress=False)
        seconds = time.perf_counter() - start
        accuracies = (model.evaluate(test, progress=False).accuracy for test in tests.values())
        rows.append((name, *(f"{accuracy:.1%}" for accuracy in accuracies), f"{seconds:.2f} s"))
    print(table(rows, "<>>>>"), flush=True)
    return model


def _show_aspects(reports: synthetic.Reports, seed: int) -> Model:
    print(f"\n2. The AAN on {len(reports.train['text']):,} synthetic pathology reports")
    quoted = " and ".join(map(json.dumps, reports.keywords[_TARGET]))
    print(f"Only {_LABELLED} is labelled. For {_TARGET} there are just the keywords {quoted}.\n")
    rows = [("balanced accuracy", f"on {_TARGET}", "training")]
    for name, target, keywords in (("no transfer (SCBow)", None, None), ("AAN", _TARGET, reports.keywords)):
        start = time.perf_counter()
        model = pyaan.train(
            reports.train, label=_LABELLED, target=target, keywords=keywords, seed=seed, progress=False
        )
        seconds = time.perf_counter() - start
        scores = model.evaluate(reports.test, label=_TARGET, progress=False)
        rows.append((name, f"{scores.balanced_accuracy:.1%}", f"{seconds:.2f} s"))
    print(table(rows, "<>>"))
    print(f"\nWhat the AAN reads in the first test report, where {_TARGET} is {reports.test[_TARGET][0]}:\n")
    print(model.explain(reports.test["text"][0]))
    return model


def _save(
    folder: Path, reviews: synthetic.Reviews, robust: Model, reports: synthetic.Reports, transferred: Model
) -> None:
    from pyaan.report import write_report

    for name, columns in vars(reviews).items():
        synthetic.write(columns, folder / f"reviews-{name}.csv")
    synthetic.write(reports.train, folder / "reports-train.csv")
    synthetic.write(reports.test, folder / "reports-test.csv")
    (folder / "keywords.json").write_text(json.dumps(reports.keywords, indent=2) + "\n")
    robust.save(folder / "reviews.pyaan")
    transferred.save(folder / "reports.pyaan")
    write_report(robust, reviews.reversed, folder / "reviews.html", source="product")
    write_report(transferred, reports.test, folder / "reports.html")
