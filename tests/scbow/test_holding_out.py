"""`validation` as a share."""

import numpy as np
import pytest
from topic_texts import topics

import pyaan
from pyaan.base.holding_out import ShareHolder


def test_each_label_gives_its_share_however_the_rows_are_cut():
    strata = np.random.default_rng(0).permutation(np.repeat(np.arange(4), [1000, 52, 5, 1]))
    holder = ShareHolder(0.2, 0)
    held = np.concatenate(
        [holder.draw(strata[rows], rows.tolist()) for rows in np.array_split(np.arange(len(strata)), 300)]
    )
    assert np.bincount(strata[held], minlength=4).tolist() == [200, 10, 1, 0]


def test_copies_go_where_the_first_went():
    keys, holder = np.random.default_rng(0).integers(100, size=1000), ShareHolder(0.2, 0)
    held = np.concatenate([holder.draw(chunk % 2, chunk.tolist()) for chunk in np.array_split(keys, 30)])
    assert len(set(keys[held])) == 20
    assert set(keys[held]).isdisjoint(keys[~held])


def test_held_out_texts_are_scored_and_not_trained_on():
    texts, labels = [f"own{i}" for i in range(100)], [0, 1] * 50
    table = {"text": [*texts, "none"], "label": [*labels, None], "weight": [1] * 101}
    with pytest.warns(pyaan.PyaanWarning):
        model = pyaan.train(table, sample_weight="weight", validation=0.2, char_ngrams=(0, 0))
    assert (model.predict_proba(texts).max(1) > 0.51).sum() == 80
    assert model.history_[-1]["validation_accuracy"] == 0.5


@pytest.mark.parametrize("share", [0, 1, 20, -0.1, True, float("nan")])
def test_a_bad_share_is_refused(share):
    with pytest.raises(pyaan.SettingsError, match="share between 0 and 1"):
        pyaan.train(*topics(50), validation=share)


def test_a_share_of_too_few_texts_is_refused():
    with pytest.raises(pyaan.DataError, match="holds out none of the 4"):
        pyaan.train(["a", "b", "c", "d"], [0, 1, 0, 1], validation=0.2)
