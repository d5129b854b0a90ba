"""Generated texts that SCBow can learn."""

import random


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
