"""Builds a model from the four fused ops: a convolution over sentences, pooling by relevance, a bag of
bigrams, and an adversary behind a reversed gradient that keeps the product's name out of the encoding."""

import re
from itertools import accumulate, chain

import torch
from torch import Tensor, nn

from pyaan import ops
from pyaan.data import synthetic

WIDTH, BATCH = 32, 50
reviews = synthetic.reviews(4000)
table, test = reviews.unseen, reviews.reversed
words = sorted({word for text in table["text"] for word in re.findall(r"\w+", text.lower())})
word_ids = {word: index for index, word in enumerate(words, 1)}  # 0 stands for any other word
products = sorted(set(table["product"]))


def ragged(texts: list[str]) -> tuple[Tensor, Tensor, Tensor]:
    """All the tokens, where each sentence starts among them, and where each text starts among the sentences."""
    documents = [[re.findall(r"\w+", part) for part in text.lower().split(".")] for text in texts]
    sentences = list(chain.from_iterable(documents))
    tokens = torch.tensor([word_ids.get(word, 0) for word in chain.from_iterable(sentences)])
    starts = (torch.tensor([0, *accumulate(map(len, parts))]) for parts in (sentences, documents))
    return tokens, next(starts), next(starts)


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.convolution = ops.SentenceConv(torch.randn(len(words) + 1, WIDTH), filters=WIDTH)
        self.relevance = nn.Linear(WIDTH, 1)
        self.bag = ops.BigramBag(len(words) + 1, buckets=4096, dim=WIDTH)
        self.labels, self.products = nn.Linear(2 * WIDTH, 2), nn.Linear(2 * WIDTH, len(products))

    def forward(self, tokens: Tensor, sentence_starts: Tensor, text_starts: Tensor) -> tuple[Tensor, Tensor]:
        sentences, _ = self.convolution(tokens, sentence_starts)
        pooled = ops.relevance_pool(sentences, self.relevance(sentences)[:, 0].sigmoid(), text_starts)
        bag, _ = self.bag(tokens, sentence_starts[text_starts])
        encoding = torch.cat([pooled, bag], 1)
        return self.labels(encoding), self.products(ops.reverse_gradient(encoding, 0.1))


torch.manual_seed(0)
model = Classifier()
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
labels = torch.tensor([label == "positive" for label in table["label"]]).long()
sources = torch.tensor([products.index(product) for product in table["product"]])
for _ in range(5):
    for rows in torch.randperm(len(labels)).split(BATCH):
        of_labels, of_products = model(*ragged([table["text"][row] for row in rows]))
        loss = nn.functional.cross_entropy(of_labels, labels[rows])
        loss = loss + nn.functional.cross_entropy(of_products, sources[rows])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

positive = model.eval()(*ragged(test["text"]))[0].argmax(1) == 1
right = positive == torch.tensor([label == "positive" for label in test["label"]])
print(f"accuracy on other products: {right.float().mean():.3f}")
