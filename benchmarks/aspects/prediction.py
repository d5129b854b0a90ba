"""The AAN's prediction from raw text, beside ragged PyTorch's forward pass on batches that are already made."""

import warnings

import numpy as np
import torch
from torch.nn import functional

import pyaan
from benchmarks import harness
from benchmarks.aspects import sets
from pyaan import _core
from pyaan.data import synthetic

TEXTS, BATCH = 2048, 128
RECIPES = {"paper": {"preset": "paper", "exact": False}, "defaults": {}}


def ragged_forward(weights, pooling, aspect, tokens, marked, sentence_offsets, document_offsets, mentions):
    """Linear and segment_reduce, with batch norm folded in. It leaves out the defaults' n-gram term."""

    def head(name, values):
        hidden = functional.linear(values, weights[f"{name}.hidden.weight"], weights[f"{name}.hidden.bias"])
        return functional.linear(
            hidden.relu(), weights[f"{name}.output.weight"], weights[f"{name}.output.bias"]
        )

    words = functional.embedding(tokens, weights["vectors"])
    if pooling.mark_keywords:
        words = words.addr_(marked, weights["marker"])
    windows = torch.cat([words.roll(1, 0), words, words.roll(-1, 0)], dim=1)
    windows[sentence_offsets[:-1], : words.shape[1]] = 0
    windows[sentence_offsets[1:] - 1, -words.shape[1] :] = 0
    conv = functional.linear(windows, weights["filters"].transpose(1, 2).flatten(1), weights["filter_bias"])
    sentences = torch.segment_reduce(conv, "max", offsets=sentence_offsets, initial=0)
    scores = head("scorer", sentences)[:, aspect, None]
    scores = scores.sigmoid() if pooling.sigmoid else scores.relu()
    relevance = (
        torch.tensor(pooling.base)[mentions, None] + torch.tensor(pooling.gain)[mentions, None] * scores
    )
    total, mass = (
        torch.segment_reduce(x, "sum", offsets=document_offsets) for x in (relevance * sentences, relevance)
    )
    documents = functional.linear(total / (mass + pooling.eps), weights["transform"])
    return documents, head("label_head", documents).softmax(1)


def batches_of(model, texts, aspect):
    corpus = _core.DocumentCorpus(model._rules, 1 << 30, ".")
    corpus.add(_core.Texts(texts), 1)
    corpus.finish(model._lexicon)
    for documents in np.arange(len(texts)).reshape(-1, BATCH):
        arrays = corpus.batch(
            documents, np.full(BATCH, aspect, np.int32), True, np.zeros(BATCH, np.float32), 0
        )
        rows, marked, tokens, sentence_offsets, document_offsets, _, mentions, _ = map(
            torch.from_numpy, arrays
        )
        yield rows[tokens], marked[tokens], sentence_offsets, document_offsets, mentions


def measure(recipe, args):
    if args.data is None:
        reports = synthetic.reports(4 * TEXTS)
        table, keywords, label, target = reports.train, reports.keywords, "carcinoma", "necrosis"
    else:
        hotels = sets.load(args.data / "aspect" / "hotels_to_restaurants")
        table, keywords, label, target = hotels.train, hotels.keywords, "room", "service"
    # The speed depends on the vocabulary and the sizes, so a few labels will do.
    labels = table[label][:256] + [None] * (len(table[label]) - 256)
    options = {"label": label, "target": target, "keywords": keywords, "dim": 100, "hidden": 150, "epochs": 1}
    model = pyaan.train(
        table["text"], labels, threads=args.threads, self_training=0, **options, **RECIPES[recipe]
    )
    model.threads, texts, aspect = args.threads, table["text"][-TEXTS:], list(keywords).index(target)
    weights = {name: torch.tensor(array) for name, array in model._tensors.items()}
    batches = list(batches_of(model, texts, aspect))

    def in_torch():
        with torch.inference_mode():
            return [ragged_forward(weights, model._pooling, aspect, *batch) for batch in batches]

    torch.set_num_threads(args.threads)
    documents, probabilities = (torch.cat(parts) for parts in zip(*in_torch(), strict=True))
    np.testing.assert_allclose(model.encode(texts), documents, atol=1e-3)
    if not model.settings["ngrams"]:
        np.testing.assert_allclose(model.predict_proba(texts), probabilities, atol=1e-4)

    theirs, ours = harness.race(
        {"torch": in_torch, "pyaan": lambda: model.predict(texts)}, args.rounds
    ).values()
    tokens = sum(len(batch[0]) for batch in batches) / 1e6
    harness.print_row(recipe, f"{tokens / theirs:.2f}", tokens / ours, f"{theirs / ours:.1f}x")


def main() -> None:
    args = harness.parser(__doc__, rounds=5).parse_args()
    warnings.simplefilter("ignore", pyaan.PyaanWarning)
    harness.print_head("model", "ragged PyTorch, million tokens a second", "pyaan", "ratio")
    for recipe in RECIPES:
        measure(recipe, args)


if __name__ == "__main__":
    main()
