"""The native predictor against the torch network."""

import numpy as np
import pytest
import torch
from plain_network import apply, batch_of, encode, set_up
from scipy.sparse import csr_array

from pyaan import _core
from pyaan.aan import sampling
from pyaan.aan.folded import Encoded, FoldedNetwork
from pyaan.aan.ngrams import NgramTerm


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
    texts, data, network = set_up(reports, transform_penalty=1, **options)
    batch = batch_of(data, network, np.arange(30), np.full(30, aspect, np.int32))
    with torch.no_grad():
        expected = apply(network.label_head, encode(network, batch)[0])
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


def test_every_batch_has_the_groups_proportions():
    groups = [sampling.Group(np.arange(1000), 0, 0, 1.0), sampling.Group(np.arange(1000, 1003), 0, 1, 1.0)]
    batches = sampling.draw(groups, 10, 20, np.random.default_rng(0))
    assert [batch.labels.sum() for batch in batches] == [10] * 10
    common = np.concatenate([batch.documents[batch.labels == 0] for batch in batches])
    assert len(set(common)) == 100
