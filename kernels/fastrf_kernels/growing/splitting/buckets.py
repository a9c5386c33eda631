"""What the ways of filling a histogram share."""

from typing import NamedTuple

from ..state import Sums

BUCKETS_MAX = 512
BLOCK = 256  # rows whose places are listed before they are added


class Histogram(NamedTuple):
    sums: Sums
    stride: int  # from one line to the next
    n_buckets: int  # a multiple of the vector width
    low: int  # bucket b holds the keys from low + (b << shift); bucket 0 has only one that occurs
    shift: int
