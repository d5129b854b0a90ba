"""Where pickles made by pyaan 0.1 look for an imported fastText model."""

from pyaan.fasttext.importing import ImportedModel as ImportedModel
