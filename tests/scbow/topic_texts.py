"""Generated texts that SCBow can learn."""

import random

import numpy as np


def topics(size, classes=4, labels_per_text=1, noise=0.0, seed=0):
    """Filler words, with two telling words per label. `noise` is the share of labels drawn at random."""
    rng = random.Random(seed)
    texts, labels = [], []
    for _ in range(size):
        own = rng.sample(range(classes), labels_per_text)
        words = [f"w{rng.randrange(300)}" for _ in range(10)]
        words += [f"topic{label}x{rng.randrange(5)}" for label in own for _ in range(2)]
        rng.shuffle(words)
        texts.append(" ".join(words))
        labels.append(
            own if labels_per_text > 1 else rng.randrange(classes) if rng.random() < noise else own[0]
        )
    return texts, labels


def zipf_topics(size, telling=0.25, seed=0):
    """Twenty words of Zipf's frequencies. Each label ranks the words in its own way, which a share of them follow."""
    rng, shares = np.random.default_rng(seed), 1 / np.arange(10, 5010)
    rankings = np.random.default_rng(99).permuted(np.tile(np.arange(5000), (4, 1)), axis=1)
    labels, ranks = rng.integers(4, size=size), rng.choice(5000, (size, 20), p=shares / shares.sum())
    words = np.where(rng.random(ranks.shape) < telling, rankings[labels[:, None], ranks], ranks)
    return [" ".join(f"w{word}" for word in row) for row in words], labels.tolist()
