"""Small data sets, and the settings with which fastText trains on them."""

from random import Random

LABELS = 270  # fastText quantizes an output matrix only from 256 rows
NGRAMS = {"wordNgrams": 3, "minn": 2, "maxn": 4, "bucket": 2000}
ODD_TEXTS = [
    "",
    " ",
    "w3 é日本 unheard",
    "w1 __label__2 w2",
    "w4 </s> w5",
    "W1\tw2\x00w3\xa0w4",
    "w7 " * 2000,
]


def lines(count, labels, seed):
    random = Random(seed)
    for index in range(count):
        own = {index % labels if index < labels else int(labels * random.random() ** 2) for _ in range(2)}
        words = [f"w{label}" for label in own] + [f"é{random.randrange(300)}本" for _ in range(4)]
        yield " ".join([*(f"__label__{label}" for label in sorted(own)), *words])


RECIPES = {
    "softmax": ("few", {}, None),
    "softmax-ngrams": ("many", NGRAMS, None),
    "single-characters": ("few", {"maxn": 2, "bucket": 500, "minCount": 3}, None),
    "ova": ("few", {"loss": "ova", "lr": 1.0}, None),
    "ns": ("many", {"loss": "ns"}, None),
    "hs": ("few", {"loss": "hs", **NGRAMS}, None),
    "hs-many": ("many", {"loss": "hs"}, None),
    "quantized": ("few", NGRAMS, {"dsub": 3}),
    "pruned": ("many", {"loss": "hs", **NGRAMS}, {"cutoff": 700, "qnorm": True, "qout": True}),
}
TEXTS = [*lines(100, 5, seed=1), *ODD_TEXTS]
