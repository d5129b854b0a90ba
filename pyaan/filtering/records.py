"""Where a block's records lie, so that those that are kept can be written as the bytes that they were."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.data.decoding import Block, not_utf8
from pyaan.data.request import Request
from pyaan.errors import DataError


class Records(NamedTuple):
    block: Block
    spans: NDArray[np.int64]  # a row for each: its start, its end, and its line within the block

    def line(self, at: int) -> int:
        return self.block.first_line + int(self.spans[at, 2])

    def stored(self, chosen: NDArray[np.intp]) -> list[bytearray]:
        return [self.block.data[start:end] for start, end in self.spans[chosen, :2].tolist()]

    def undecodable(self, request: Request) -> dict[int, DataError]:
        """None is, once the user has named an encoding."""
        if request.encoding:
            return {}
        found = _core.undecodable(_core.Texts(self.block.data, self.spans[:, 0], self.spans[:, 1]))
        return {at: not_utf8(request.where, self.line(at)) for at in found}
