"""Trains a classifier from a CSV file, measures it, and saves it.

    python examples/classify_csv.py [FILE]

FILE needs the columns `text` and `label`. Without one, generated reviews stand in.
"""

import sys

import pyaan
from pyaan.data import synthetic

path = sys.argv[1] if len(sys.argv) > 1 else synthetic.write(synthetic.reviews().unseen, "reviews.csv")

# A fifth of the rows is kept out of training, to measure the model on.
model = pyaan.train(path, validation=0.2)
print(f"accuracy on held-out rows: {max(epoch['validation_accuracy'] for epoch in model.history_):.3f}")
print("rows whose labels are worth a second look:", pyaan.find_label_errors(path, count=5) + 1)

model.save("classifier.pyaan")
print(pyaan.load("classifier.pyaan").explain("The handle is flimsy, and I sent it back."))
