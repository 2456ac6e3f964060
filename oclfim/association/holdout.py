"""Hide one item of each basket, and see whether it would have been suggested."""

import zlib

import numpy as np

from oclfim.core.arrays import Items, Places, Vector, run_sums
from oclfim.core.ragged import Ragged
from oclfim.core.subsets import scrambled


def value_hashes(values: Vector) -> Vector:
    """A uint64 for each label or id, which is the same in every process."""
    if values.dtype.kind not in "iu":
        texts = (str(value).encode(errors="surrogatepass") for value in values.tolist())
        values = np.fromiter(map(zlib.crc32, texts), np.uint64, len(values))
    return scrambled(values.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15))


def hidden_items(baskets: Ragged, item_hashes: Vector, ids: Vector, seed: int) -> Vector:
    """One item of each basket, none of which is empty, with the same chance for each.

    The choice rests only on the seed, the basket's id and its labels, and not on how the input was cut into pieces.
    """
    salts = scrambled(value_hashes(ids) + np.uint64(seed % (1 << 64)))
    draws = scrambled(item_hashes[baskets.items] ^ np.repeat(salts, baskets.sizes))
    draws &= np.uint64(0xFFFFFFFF << 32)
    draws |= baskets.items
    return np.minimum.reduceat(draws, baskets.offsets[:-1]).astype(np.uint32)


def among_best_sellers(rest: Ragged, hidden: Items, ranks: Places, k: int) -> Vector:
    """Whether each hidden item is among the `k` best sellers that the rest of its basket lacks. The best has rank 0."""
    own = ranks[hidden]
    return own - run_sums(ranks[rest.items] < np.repeat(own, rest.sizes), rest.offsets) < k
