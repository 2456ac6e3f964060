"""Where the nodes of a small graph go. The same graph always gets the same picture."""

import numpy as np

from oclfim.core.arrays import Vector

STEPS = 300
APART = 2.0  # the distance, in edges, at which unconnected nodes stop pushing each other away
WIDTH = 2.0  # of the plot, over its height


def graph_layout(nodes: int, tails: Vector, heads: Vector) -> Vector:
    """Places in the unit square whose distances follow those in the graph, by stress majorization."""
    if not nodes:
        return np.empty((0, 2))
    hops = np.full((nodes, nodes), np.inf)
    hops[tails, heads] = hops[heads, tails] = 1
    np.fill_diagonal(hops, 0)
    for via in range(nodes):
        hops = np.minimum(hops, hops[:, via, None] + hops[via])
    connected, others = np.isfinite(hops), ~np.eye(nodes, dtype=bool)
    wanted = np.where(connected, hops, APART)
    # Each component starts in a spot of its own, since two that overlap would not come apart.
    firsts, component = np.unique(connected.argmax(axis=1), return_inverse=True)
    spots = np.column_stack(np.divmod(component, max(1, round(np.sqrt(len(firsts) / WIDTH)))))
    places = 8.0 * spots + np.random.default_rng(0).normal(size=(nodes, 2))
    for _ in range(STEPS):
        offsets = places[:, None] - places
        distances = np.linalg.norm(offsets, axis=2) + 1e-9
        weights = (others & (connected | (distances < APART))) / np.maximum(wanted, 1) ** 2
        pulls = (weights * (wanted / distances - 1))[:, :, None] * offsets
        places += 0.9 * pulls.sum(axis=1) / weights.sum(axis=1)[:, None]
        centres = connected @ places / connected.sum(axis=1)[:, None]
        places -= 0.006 * (centres - places.mean(axis=0)) * [1 / WIDTH, 1]
    return (places - places.min(axis=0)) / np.maximum(np.ptp(places, axis=0), 1e-9)


def without_overlap(places: Vector, boxes: Vector) -> Vector:
    """Push apart the nodes whose boxes overlap, within the unit square. `boxes` are widths and heights."""
    needed, others = (boxes[:, None] + boxes) / 2, ~np.eye(len(places), dtype=bool)
    for _ in range(STEPS):
        places = np.clip(places, boxes / 2, 1 - boxes / 2)
        offsets = (places[:, None] - places) / needed
        depths = 1 - np.abs(offsets).max(axis=2, initial=0)
        if not (overlap := others & (depths > 0)).any():
            break
        directions = offsets / (np.linalg.norm(offsets, axis=2, keepdims=True) + 1e-9)
        places += (((0.02 + depths / 4) * overlap)[:, :, None] * directions * needed).sum(axis=1)
    return places
