"""The sizes of pages and slabs. The planner predicts with the same arithmetic that the arena allocates by."""

from typing import NamedTuple

from ..codec.format import TILE_WORDS, worst_case_words

LEAST_SEGMENT_BITS = 16
#: A peak takes at least this many slabs, unless they are single pages.
SLABS = 32


class Paging(NamedTuple):
    page_bytes: int
    slab_pages: int

    @classmethod
    def choose(cls, segment_bits: int, peak_bytes: float = 0, coded: bool = False) -> "Paging":
        """Pages waste about 2% at the ends of compressed segments, and slabs up to 3% of the peak.

        A run that is ``coded`` is short of room, and its segments are far smaller. So are its pages and slabs.
        """
        page_bytes = max(1 << 14, 8 << segment_bits >> 10) if coded else max(1 << 15, 8 << segment_bits >> 7)
        peak_bytes /= 4 if coded else 1
        return cls(page_bytes, 1 << max(0, int(peak_bytes // (SLABS * page_bytes)).bit_length() - 1))

    @property
    def slab_bytes(self) -> int:
        return self.page_bytes * self.slab_pages

    @property
    def least_segment_bits(self) -> int:
        """Of a segment that fills 16 pages."""
        return (16 * self.page_bytes // 8).bit_length() - 1

    def is_paged(self, bits: int) -> bool:
        """A tensor of a few pages gets a buffer of its own, of exactly its size."""
        return 8 << bits > 16 * self.page_bytes

    def pitch(self, segment_bits: int, packed: bool, half: bool = False) -> int:
        """The most pages that a segment can take. Each page boundary can waste one tile's claim."""
        if packed:
            return -(-4 * worst_case_words(1 << segment_bits) // (self.page_bytes - 4 * TILE_WORDS))
        return (8 << segment_bits - half) // self.page_bytes
