"""The dense linear algebra that learned and pretrained vectors share."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray


def principal_axes(rows: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The singular values, largest first, and the right singular vectors as columns.

    For a tall matrix, going through its small Gram matrix is many times faster than an SVD.
    """
    squares, axes = np.linalg.eigh((rows.T @ rows).astype(np.float64))
    values = np.sqrt(np.maximum(squares[::-1], 0.0))
    return values.astype(np.float32), np.ascontiguousarray(axes[:, ::-1], dtype=np.float32)


def unit_rows(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    """Scale each row to length 1, in place. Rows of zeros stay as they are."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    rows /= np.where(lengths > 0, lengths, 1)[:, None]
    return rows
