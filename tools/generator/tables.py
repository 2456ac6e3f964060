"""The integer tables from which the kernels draw."""

from dataclasses import dataclass

import numpy as np

MAX_ITEMS = 10**7  # an item and its space are written as one 8-byte word


@dataclass(frozen=True)
class Model:
    """A kernel of generate.cl, with the arguments that follow the ones all kernels share."""

    kernel: str
    arguments: list[np.ndarray | int]
    items: int  # every id is below this
    longest: int  # no transaction has more items


def random_state(seed: int) -> np.random.RandomState:
    """Return NumPy's legacy generator, the only one whose streams are promised to outlast NumPy's versions."""
    return np.random.RandomState(seed)


def fixed_point(probabilities: np.ndarray | float) -> np.ndarray:
    """Express probabilities as fractions of 2^32, rounded coarsely so that a libm's last bit changes nothing."""
    return np.minimum(np.round(np.asarray(probabilities) * 2**16) * 2**16, 2**32 - 1).astype(np.uint32)


def alias_table(weights: np.ndarray) -> list[np.ndarray | int]:
    """Return the two kernel arguments that draw index i with a chance proportional to weights[i] (Vose's method)."""
    share = (weights * (len(weights) / weights.sum())).tolist()
    alias = list(range(len(share)))
    light = [row for row in alias if share[row] < 1]
    heavy = [row for row in alias if share[row] >= 1]
    while light and heavy:
        row, donor = light.pop(), heavy.pop()
        alias[row] = donor
        share[donor] -= 1 - share[row]
        (light if share[donor] < 1 else heavy).append(donor)
    return [np.column_stack([fixed_point(np.array(share)), alias]).astype(np.uint32), len(share)]


def length_table(log_weights: np.ndarray) -> list[np.ndarray | int]:
    """Return the alias table of lengths from 1 up, given the logarithm of each one's weight."""
    return alias_table(np.concatenate([[0], np.exp(log_weights - log_weights.max())]))


def group_table(groups: list[np.ndarray]) -> list[np.ndarray | int]:
    """Return lists of items as the `starts` and `members` arguments."""
    starts = np.cumsum([0, *map(len, groups)])
    return [starts.astype(np.uint32), np.concatenate(groups).astype(np.uint32)]
