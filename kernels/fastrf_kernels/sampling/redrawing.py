"""The bags of a grown forest, drawn again from its trees' seeds."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..compile.kernel import step
from ..compile.structs import Bytes, Int64s, Struct
from ..parallel.tasks import run
from ..simd import lanes
from ..simd.pointers import set_unaligned
from .bags import Bagger, Sampling, bag_copies, draw_bag, draw_one_bag, new_bagger


class Bags(NamedTuple):
    sampling: Sampling
    seeds: np.ndarray

    def copies(self) -> Iterator[np.ndarray]:
        """For each tree, by row. Not every row without a copy is out of bag, since its group may have been drawn."""
        return (bag_copies(self.sampling, seed) for seed in self.seeds)

    def rows(self) -> list[np.ndarray]:
        """Each bag's rows as they were drawn."""
        if self.sampling.groups.size:
            return [np.repeat(np.arange(len(copies), dtype=np.int32), copies) for copies in self.copies()]
        bagger, size = new_bagger(self.sampling), self.sampling.draws.sum() or self.sampling.stratum_stop[-1]
        bags = np.empty((len(self.seeds), size), np.int32)
        for bag, seed in zip(bags, self.seeds.tolist()):
            bagger.listed = bag
            draw_one_bag(bagger, seed)
        return list(bags)

    def out_of_bag_bits(self, threads: int) -> np.ndarray:
        """Trees by rows, eight rows to a byte with the first in the lowest bit: set where the row is out of bag."""
        marks = np.zeros((len(self.seeds), self.sampling.n_rows // 8 + 9), np.uint8)  # read in words of 8 bytes
        shared = {"seeds": self.seeds, "marks": marks, "tree_bytes": marks.shape[1]}
        markers = [_Marker(bagger=new_bagger(self.sampling), **shared) for _ in range(min(threads, len(marks)))]
        run(_mark, markers, len(marks), long=marks.size > (1 << 22))
        return marks

    def out_of_bag_flags(self, rows: np.ndarray, threads: int) -> np.ndarray:
        """The same for some rows, with a byte for each."""
        marks = np.take(self.out_of_bag_bits(threads), rows >> 3, axis=1)
        return (marks >> (rows & 7).astype(np.uint8)) & 1


class _Marker(Struct):
    bagger: Bagger
    seeds: Int64s
    marks: Bytes
    tree_bytes: int


@step
def _mark(marker: _Marker, tree: int) -> None:
    draw_bag(marker.bagger, marker.seeds[tree])
    copies = marker.bagger.copies
    marks = marker.marks + tree * marker.tree_bytes
    for first in range(0, marker.bagger.n_rows, lanes.WIDTH):
        set_unaligned(marks + (first >> 3), np.uint16(lanes.bits(lanes.load(copies + first) == 0)))
