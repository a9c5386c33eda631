"""Read the ranks of 16 packed rows at a time.

A *chunk* is 16 bytes of a packed row, which is four *words* and usually several ranks. Fetching it for 16 rows costs
about as much as fetching one rank for each, and gives a vector for each word.
"""

from typing import NamedTuple

from ..compile.kernel import inline
from ..compile.structs import Bytes, Int32Vectors, Int64s
from ..simd.lanes import WIDTH, Lanes
from ..simd.numbers import int64, low_bits
from ..simd.transpose import QUAD, load_quads
from .ranks import Ranks

CHUNK_BYTES = 4 * QUAD


class Field(NamedTuple):
    """Where a feature's rank is. It starts in one word, and may end in the next."""

    low_word: int
    high_word: int
    shift: int
    low_mask: int
    high_mask: int


@inline
def field_of(ranks: Ranks, feature: int) -> Field:
    first_bit = 8 * ranks.field_byte[feature] + ranks.field_shift[feature]
    mask, word, shift = int64(ranks.field_mask[feature]), first_bit >> 5, first_bit & 31
    high_mask = mask & ~low_bits(32 - shift)
    return Field(word, word + (high_mask != 0), shift, mask ^ high_mask, high_mask)


@inline
def rank_in(field: Field, low_word: Lanes, high_word: Lanes) -> Lanes:
    return ((low_word >> field.shift) & field.low_mask) | ((high_word << (-field.shift & 31)) & field.high_mask)


@inline
def fetch_chunk(source: Bytes, offsets: Int64s, count: int, words: Int32Vectors, stride: int) -> None:
    """For `count` vectors of rows, given their offsets from the first row's. Their words are `stride` vectors apart."""
    for i in range(count):
        words[i], words[stride + i], words[2 * stride + i], words[3 * stride + i] = load_quads(
            source, offsets + i * WIDTH
        )
