import numpy as np
import pytest

import pyaan


@pytest.mark.slow
def test_texts_beyond_two_billion_tokens_are_learned():
    """Needs 18 GB of free disk. The only texts that tell the labels apart come last."""
    filler, count = "a " * 50_000, 2**31 // 50_000 + 1
    texts = [filler] * count + ["left", "right"] * 2000
    labels = np.array([0, 1] * (count // 2 + 2001))[: len(texts)]
    model = pyaan.train(texts, labels, preset="fasttext", dim=2, epochs=1, lr=0.5)
    assert model.predict(["left", "right"]).tolist() == labels[-2:].tolist()
    assert model.predict_top(["left", "right"]).probabilities.min() > 0.9
