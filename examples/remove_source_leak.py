"""Shows a classifier that has learned the products instead of the opinions, and one that has not."""

import pyaan
from pyaan.data import synthetic

# In the training reviews each product is only praised or only blamed, so its name gives the label away.
reviews = synthetic.reviews()
plain = pyaan.train(reviews.train)
robust = pyaan.train(reviews.train, source="product")
print(robust.source_verdict_)

tests = {"same products": reviews.seen, "new products": reviews.unseen, "opinions reversed": reviews.reversed}
for name, test in tests.items():
    print(
        f"{name}: {plain.evaluate(test).accuracy:.3f} plain, {robust.evaluate(test).accuracy:.3f} with source="
    )
