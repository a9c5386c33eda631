"""Read the ranks of 16 packed rows at a time.

A *chunk* is 16 bytes of a packed row, which is four *words* and usually several ranks. Fetching it for 16 rows costs
about as much as fetching one rank for each, and gives a vector for each word.
"""

from typing import NamedTuple

import numpy as np

from ..compile.kernel import inline, unrolled
from ..compile.structs import CACHE_LINE, Bytes, Int32s, Int32Vectors, Int64s
from ..simd.lanes import WIDTH, Lanes
from ..simd.numbers import int64, lesser, low_bits, round_up
from ..simd.pointers import prefetch, unaligned
from ..simd.transpose import QUAD, load_quads
from .ranks import Ranks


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
def fetch_chunk(ranks: Ranks, chunk: int, offsets: Int64s, count: int, words: Int32Vectors, stride: int) -> None:
    """For `count` vectors of rows, given where they start in `by_row`. Their words are `stride` vectors apart."""
    source = ranks.by_row + chunk * 4 * QUAD
    for i in range(count):
        words[i], words[stride + i], words[2 * stride + i], words[3 * stride + i] = load_quads(
            source, offsets + i * WIDTH
        )


@inline
def read_column_words(ranks: Ranks, feature: int, following: int, rows: Int32s, count: int, words: Int32s) -> None:
    """From `by_column` instead, up to a multiple of eight rows. `field_mask` takes the rank out of each word.

    Meanwhile the `following` feature's column is fetched.
    """
    column, width = ranks.by_column + ranks.column_start[feature], int64(ranks.column_width[feature])
    ahead, size = ranks.by_column + ranks.column_start[following], ranks.n_rows * ranks.column_width[following]
    stride = round_up(8 * size // count + 1, 2 * CACHE_LINE)
    for first in range(0, count, 8):
        start = (first >> 3) * stride
        for byte in range(start, lesser(start + stride, size), 2 * CACHE_LINE):
            prefetch(ahead + byte)
            prefetch(ahead + (byte + CACHE_LINE))
        unrolled(8, _read_word, words + first, column, rows + first, width)


@inline
def _read_word(i: int, words: Int32s, column: Bytes, rows: Int32s, width: int) -> None:
    words[i] = unaligned(column + rows[i] * width, np.int32)
