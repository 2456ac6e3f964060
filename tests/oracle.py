"""The brute-force oracle, and the random inputs that it is compared on."""

import collections
import itertools
import random

from hypothesis import strategies as st


def frequent(baskets, min_count, weights=None):
    """Every subset of every basket, counted."""
    distinct = collections.Counter()
    for basket, weight in zip(baskets, [1] * len(baskets) if weights is None else weights, strict=True):
        distinct[frozenset(basket)] += int(weight)
    counts = collections.Counter()
    for basket, weight in distinct.items():
        for length in range(1, len(basket) + 1):
            for subset in itertools.combinations(basket, length):
                counts[frozenset(subset)] += weight
    return {itemset: count for itemset, count in counts.items() if count >= min_count}


def answer(
    baskets,
    min_count,
    weights=None,
    target="all",
    min_length=1,
    max_length=None,
    top_k=None,
    require=(),
    exclude=(),
    apart=(),
):
    """What `oclfim.mine` should give, straight from the definitions. No itemset holds one of the sets `apart`."""
    found = frequent([set(basket) - set(exclude) for basket in baskets], min_count, weights)
    found = {itemset: count for itemset, count in found.items() if not any(pair <= itemset for pair in apart)}
    counts = found | {frozenset(): len(baskets) if weights is None else sum(map(int, weights))}
    steps = [(itemset - {item}, itemset) for itemset in found for item in itemset]
    ruled_out = {
        "all": set(),
        "closed": {smaller for smaller, larger in steps if counts[smaller] == counts[larger]},
        "maximal": {smaller for smaller, _ in steps},
        "generators": {larger for smaller, larger in steps if counts[smaller] == counts[larger]},
    }[target]
    found = {
        itemset: count
        for itemset, count in found.items()
        if itemset not in ruled_out
        and min_length <= len(itemset) <= (max_length or len(itemset))
        and itemset >= set(require)
    }
    least = sorted(found.values(), reverse=True)[:top_k][-1] if found else 0
    return {itemset: count for itemset, count in found.items() if count >= least}


def as_dict(itemsets):
    """A result in the oracle's form. No itemset may come twice."""
    found = {frozenset(items): count for items, count in itemsets}
    assert len(found) == len(itemsets)
    return found


def by_length(found):
    return dict(collections.Counter(map(len, found)))


def parse_fimi(text, label=int):
    lines = [line.split() for line in text.splitlines()]
    return as_dict([(list(map(label, words[:-1])), int(words[-1].strip("()"))) for words in lines])


def fimi_text(baskets):
    return "".join(" ".join(map(str, basket)) + "\n" for basket in baskets)


def make_baskets(seed, size, items, longest=9):
    """Baskets drawn from a few patterns and some noise, with items from the very rare to the ever-present."""
    rng = random.Random(seed)
    odds = [rng.choice([0.01, 0.1, 1, 1, 5]) for _ in range(items)]
    patterns = [rng.choices(range(items), odds, k=rng.randint(0, longest)) for _ in range(rng.randint(1, 25))]
    always = rng.sample(range(items), min(items, rng.choice([0, 0, 1, 2])))
    kinds = []
    for _ in range(min(size, 150)):
        kept = [item for item in rng.choice(patterns) if rng.random() < 0.85]
        kinds.append((always + kept + rng.choices(range(items), k=rng.randint(0, 3)))[:longest])
    baskets = kinds + rng.choices(kinds, [rng.random() ** 4 for _ in kinds], k=size - len(kinds))
    if rng.random() < 0.7:
        rng.shuffle(baskets)
    return baskets


# Numbers of transactions on both sides of every lane, word and chunk boundary that the tests use.
SIZES = [1, 2, 7, 30, *(edge + step for edge in (64, 128, 512, 1024, 2048) for step in (-1, 0, 1)), 3000]


@st.composite
def cases(draw):
    """Baskets, and a min count."""
    size = draw(st.sampled_from(SIZES))
    baskets = make_baskets(draw(st.integers(0, 1 << 30)), size, draw(st.sampled_from([1, 3, 8, 14, 30, 90])))
    return baskets, max(1, draw(st.sampled_from([1, 2, 3, size // 50, size // 10, size // 3, size])))
