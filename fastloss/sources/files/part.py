"""The unit of work that each format's reader cuts a file into."""

from collections.abc import Callable
from dataclasses import dataclass

import pyarrow as pa

# Readers aim for parts of the first size, large enough to hide a part's fixed cost, and cut those past the second.
PART_BYTES = 8 << 20
LARGEST_PART_BYTES = 64 << 20


@dataclass(frozen=True)
class Part:
    """Consecutive rows of a file, which any thread can decode."""

    decode: Callable[[], pa.Table]
    memory: int  # about how many bytes the part holds until it has been evaluated
    progress: float  # the share of the file that is done after this part
    line_of_row: Callable[[int], int] | None = None  # in a text file; for error messages, so it may be slow
    to_numbers: Callable[[pa.ChunkedArray, str], pa.ChunkedArray] | None = None  # in a text file, as it spells them
