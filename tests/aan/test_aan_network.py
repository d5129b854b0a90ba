"""The native predictor against the torch network, and the loss against the paper's equations."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array

from pyaan import _core, ops
from pyaan.aan import sampling
from pyaan.aan.folded import Encoded, FoldedNetwork
from pyaan.aan.network import Network, RaggedBatch
from pyaan.aan.ngrams import NgramTerm
from pyaan.aan.step import NetworkTrainer
from pyaan.aan.train import prepare
from pyaan.ops import reference
from pyaan.runtime.distributed import Ranks

ODD_TEXTS = ["", "zzz", "Necrosis", "No necrotic debris, but atypia. " * 60]


def set_up(reports, ops_module=ops, **options):
    texts = ODD_TEXTS + reports.train["text"][:200]
    labels = [None] * len(ODD_TEXTS) + reports.train["carcinoma"][:200]
    data, recipe, _ = prepare(
        texts, labels, label="carcinoma", target="necrosis", keywords=reports.keywords, dim=20, **options
    )
    network = Network(replace(recipe, dropout=0.0), data.vectors, 4, 2, seed=0, ops=ops_module)
    generator = torch.Generator().manual_seed(1)
    with torch.no_grad():
        for parameter in network.parameters():
            parameter += 0.1 * torch.randn(parameter.shape, generator=generator)
    return texts, data, network


def batch_of(data, network, documents, aspects):
    arrays = data.corpus.batch(documents, aspects, network.recipe.pooling.mark_keywords, 0.0, 0)
    return RaggedBatch(*map(torch.from_numpy, arrays))


@pytest.fixture(params=_core.available_isas())
def isa(request):
    before = _core.active_isa()
    _core.use_isa(request.param)
    yield
    _core.use_isa(before)


@pytest.mark.parametrize(
    "options", [{"hidden": 7}, {"hidden": 170, "preset": "paper"}], ids=["default", "paper"]
)
@pytest.mark.parametrize("aspect", [3, -1])
def test_native_prediction_matches_the_network(reports, options, aspect, isa):
    texts, data, network = set_up(reports, reference, transform_penalty=1, **options)
    batch = batch_of(data, network, np.arange(30), np.full(30, aspect, np.int32))
    with torch.no_grad():
        expected = network.label_head(network.encode(batch, torch.Generator(), 0).documents)
    # One step from 0 and 1 with momentum 0.1: recover the batch's own statistics, which training used.
    state, count = network.state_dict(), len(batch.tokens)
    state["running_mean"] = state["running_mean"] * 10
    state["running_var"] = (state["running_var"] - 0.9) * 10 * (count - 1) / count

    folded = FoldedNetwork(data.lexicon, network.recipe.pooling, network.export(state))
    found = Encoded(*folded.encoder.encode_texts(_core.Texts(texts[:30]), aspect, 2))
    np.testing.assert_allclose(folded.logits(found), expected, atol=2e-4)


def test_the_ngram_term_predicts_with_the_features_that_it_was_fitted_on(reports):
    texts, data, network = set_up(reports)
    groups = sampling.labelled_groups(data, "balanced")
    term = NgramTerm(data, network.recipe, groups, 1)
    arrays, (documents, aspects, labels) = term.fit(groups), sampling.gather(groups)
    shape = len(documents), len(arrays["ngram_idf"])
    expected = (
        csr_array(term.native.matrix(data.corpus, documents, aspects, 2), shape) @ arrays["ngram_weight"]
    )

    folded = FoldedNetwork(
        data.lexicon, network.recipe.pooling, network.export(network.state_dict()) | arrays
    )
    found = folded.encoder.encode_texts(_core.Texts(texts).take(documents), 0, 1)[1]
    np.testing.assert_allclose(found, expected, atol=1e-4)
    assert np.mean((found + arrays["ngram_bias"]).argmax(1) == labels) > 0.9


def test_the_papers_gradient_is_that_of_equation_8(reports, monkeypatch):
    _, data, network = set_up(reports, preset="paper", hidden=12)
    rng = np.random.default_rng(0)
    sides = [
        sampling.draw(groups, 1, 16, rng)[0]
        for groups in (sampling.labelled_groups(data, None), sampling.target_texts(data))
    ]
    rest = domain = 0
    for side, examples in enumerate(sides):
        batch = batch_of(data, network, examples.documents, examples.aspects)
        documents, relevance, reconstruction = network.encode(batch, torch.Generator(), 0)
        rest += reconstruction + ((relevance - batch.hits)[batch.hits.any(1)][:, [0, 3]] ** 2).sum() / 16
        domain += -0.4 * network.domain_head(documents).log_softmax(1)[:, side].mean()
        if side == 0:
            rest += -2 * network.label_head(documents).log_softmax(1)[range(16), examples.labels].mean()
    rest += 0.1 * (network.deviation**2).sum()
    rho = 2 / (1 + np.exp(-10 * 0.1)) - 1
    encoder = [network.filters, network.deviation, network.scorer.hidden.weight, network.decoder.weight]
    adversary = network.domain_head.hidden.weight
    expected = torch.autograd.grad(rest - rho * domain, encoder, retain_graph=True)
    expected += torch.autograd.grad(domain, adversary)

    trainer = NetworkTrainer(data, network, Ranks(0, 1, torch.device("cpu")))
    monkeypatch.setattr(torch.optim.Optimizer, "zero_grad", lambda self: None)
    trainer.step(*sides, progress=0.1, seed=0)
    for parameter, gradient in zip([*encoder, adversary], expected, strict=True):
        torch.testing.assert_close(parameter.grad, gradient, atol=1e-5, rtol=1e-4)


def test_every_batch_has_the_groups_proportions():
    groups = [sampling.Group(np.arange(1000), 0, 0, 1.0), sampling.Group(np.arange(1000, 1003), 0, 1, 1.0)]
    batches = sampling.draw(groups, 10, 20, np.random.default_rng(0))
    assert [batch.labels.sum() for batch in batches] == [10] * 10
    common = np.concatenate([batch.documents[batch.labels == 0] for batch in batches])
    assert len(set(common)) == 100
