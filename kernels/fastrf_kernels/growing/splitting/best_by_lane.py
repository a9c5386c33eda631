"""The best split so far in each of 16 lanes. Comparing across lanes is slow, so it is done once for a whole batch.

Ties go to the earlier slot and then the lower key, whichever method finds them and in whatever order.
"""

from ...compile.kernel import inline
from ...simd import lanes
from ...simd.lanes import Lanes
from ...simd.numbers import INT32_MAX
from ..state import Best


@inline
def spread_over_lanes(best: Best) -> None:
    lanes.store(best.lane_gain, best.gain)
    lanes.store(best.lane_slot, best.slot)
    lanes.store(best.lane_key, best.key)


@inline
def offer(best: Best, gains: Lanes, slot: int | Lanes, keys: Lanes) -> None:
    best_gains = lanes.load(best.lane_gain)
    best_slots = lanes.load(best.lane_slot)
    best_keys = lanes.load(best.lane_key)
    is_earlier = (best_slots > slot) | ((best_slots == slot) & (best_keys > keys))
    is_better = (gains > best_gains) | ((gains == best_gains) & is_earlier)
    lanes.store(best.lane_gain, lanes.maximum(best_gains, gains))
    lanes.store(best.lane_slot, lanes.where(is_better, slot, best_slots))
    lanes.store(best.lane_key, lanes.where(is_better, keys, best_keys))


@inline
def best_gain(best: Best) -> float:
    return lanes.largest(lanes.load(best.lane_gain))


@inline
def gather_from_lanes(best: Best) -> None:
    gain = lanes.largest(lanes.load(best.lane_gain))
    slots = lanes.where(lanes.load(best.lane_gain) == gain, lanes.load(best.lane_slot), INT32_MAX)
    best.gain = gain
    best.slot = lanes.smallest(slots)
    best.key = lanes.smallest(lanes.where(slots == best.slot, lanes.load(best.lane_key), INT32_MAX))
