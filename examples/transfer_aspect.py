"""Learns to find necrosis in pathology reports that are labelled only for carcinoma."""

import pyaan
from pyaan.data import synthetic

reports = synthetic.reports(1000)
labelled = {"text": reports.train["text"], "carcinoma": reports.train["carcinoma"]}
keywords = {"carcinoma": ["carcinoma", "invasive tumour"], "necrosis": ["necrosis", "necrotic debris"]}

model = pyaan.train(labelled, label="carcinoma", target="necrosis", keywords=keywords)

# Only labels for the target can confirm a transfer, so keep a few to test on.
print(f"balanced accuracy for necrosis: {model.evaluate(reports.test).balanced_accuracy:.3f}")
print(model.explain("There is invasive carcinoma. No necrosis is seen."))
