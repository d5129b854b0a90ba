"""Files, frames and lists in; chunks of texts with coded columns out."""

from pyaan.data.columns import Column
from pyaan.data.dataset import Chunk, Dataset, open_dataset
from pyaan.data.files import Files
from pyaan.data.keywords import read_keywords
from pyaan.data.labels import Labels, gather_labels

__all__ = ["Chunk", "Column", "Dataset", "Files", "Labels", "gather_labels", "open_dataset", "read_keywords"]
