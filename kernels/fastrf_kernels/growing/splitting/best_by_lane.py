"""The best split so far in each of 16 lanes. Comparing across lanes is slow, so it is done once for a whole batch.

Ties go to the earlier slot and then the lower key, whichever method finds them and in whatever order.
"""

from ...compile.kernel import inline
from ...simd import lanes
from ...simd.lanes import Lanes
from ...simd.pointers import INT32_MAX
from ..state import Best


@inline
def start_leaders(best: Best) -> None:
    lanes.store(best.lane_gain, best.gain)
    lanes.store(best.lane_slot, best.slot)
    lanes.store(best.lane_key, best.key)


@inline
def offer(best: Best, gains: Lanes, slot: int | Lanes, keys: Lanes) -> None:
    top_gains, top_slots, top_keys = lanes.load(best.lane_gain), lanes.load(best.lane_slot), lanes.load(best.lane_key)
    earlier = (top_slots > slot) | (top_slots == slot) & (top_keys > keys)
    better = (gains > top_gains) | (gains == top_gains) & earlier
    lanes.store(best.lane_gain, lanes.maximum(top_gains, gains))
    lanes.store(best.lane_slot, lanes.where(better, slot, top_slots))
    lanes.store(best.lane_key, lanes.where(better, keys, top_keys))


@inline
def leading_gain(best: Best) -> float:
    return lanes.largest(lanes.load(best.lane_gain))


@inline
def settle_leaders(best: Best) -> None:
    top, slots = lanes.largest(lanes.load(best.lane_gain)), lanes.load(best.lane_slot)
    slots = lanes.where(lanes.load(best.lane_gain) == top, slots, INT32_MAX)
    best.gain, best.slot = top, lanes.smallest(slots)
    best.key = lanes.smallest(lanes.where(slots == best.slot, lanes.load(best.lane_key), INT32_MAX))
