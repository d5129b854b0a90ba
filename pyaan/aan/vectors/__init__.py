"""Word vectors for the AAN: learned from the user's own text, or pretrained."""

from pyaan.aan.vectors.learned import learn_vectors
from pyaan.aan.vectors.pretrained import pretrained_vectors, side_by_side

__all__ = ["learn_vectors", "pretrained_vectors", "side_by_side"]
