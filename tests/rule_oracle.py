"""Rules by brute force, in exact fractions, from the textbook definitions."""

import functools
import itertools
import math
from fractions import Fraction

from tests.oracle import answer, frequent


def parts(items):
    """Every subset but the empty one and the whole."""
    return [frozenset(part) for size in range(1, len(items)) for part in itertools.combinations(items, size)]


@functools.cache
def p_value(both, left, right, n):
    ways = sum(math.comb(left, k) * math.comb(n - left, right - k) for k in range(both, min(left, right) + 1))
    return Fraction(ways, math.comb(n, right))


def measure(name, both, left, right, n, tests=1):
    if name.endswith("p_value"):
        return min(1, p_value(both, left, right, n) * (tests if name == "adjusted_p_value" else 1))
    return _measures(both, left, right, n)[name]


@functools.cache
def _measures(both, left, right, n):
    s, a, c = (Fraction(count, n) for count in (both, left, right))
    confidence, spread = s / a, max(s * (1 - a), a * (c - s))
    cells = [(s, a * c), (a - s, a * (1 - c)), (c - s, (1 - a) * c), (1 - a - c + s, (1 - a) * (1 - c))]
    return {
        "support": s,
        "confidence": confidence,
        "lift": confidence / c,
        "leverage": s - a * c,
        "conviction": (1 - c) / (1 - confidence) if confidence < 1 else math.inf,
        "zhang": (s - a * c) / spread if spread else 0,
        "jaccard": s / (a + c - s),
        "certainty": (confidence - c) / (1 - c) if c < 1 else 0,
        "kulczynski": (s / a + s / c) / 2,
        "chi_squared": n * sum((seen - expected) ** 2 / expected for seen, expected in cells if expected),
    }


def expected_rules(baskets, min_count, query=None, weights=None, **options):
    """{(antecedent, consequent): (count, antecedent count, consequent count)}, and the number of tests."""
    counts, n = frequent(baskets, min_count, weights), len(baskets) if weights is None else sum(weights)
    rules = {
        (left, whole - left): (count, counts[left], counts[whole - left])
        for whole, count in answer(baskets, min_count, weights, **(query or {})).items()
        for left in parts(whole)
        if _sized(left, "antecedent", options)
        and _sized(whole - left, "consequent", options)
        and _allowed(left, "antecedent", options)
        and _allowed(whole - left, "consequent", options)
    }
    tests = len(rules)
    counts[frozenset()] = n
    cutoff = (
        _cutoff(sorted(p_value(*own, n) for own in rules.values()), options["max_fdr"]) if "max_fdr" in options else 1
    )
    rules = {
        (left, right): own
        for (left, right), own in rules.items()
        if all(_reaches(name, bound, (*own, n, tests)) for name, bound in options.items() if _is_bound(name))
        and not (options.get("drop_redundant") and _redundant(left, right, counts))
        and ("max_fdr" not in options or p_value(*own, n) <= cutoff)
        and ("min_improvement" not in options or _improves(left, right, counts, options["min_improvement"]))
    }
    if "best" in options and rules:
        by = options.get("by", "lift")
        scores = {rule: measure(by, *own, n, tests) * (-1 if "p_value" in by else 1) for rule, own in rules.items()}
        least = sorted(scores.values(), reverse=True)[: options["best"]][-1]
        rules = {rule: own for rule, own in rules.items() if scores[rule] >= least}
    return rules, tests


def as_rule_dict(rules):
    """A result in the oracle's form. No rule may come twice."""
    counts = zip(rules.counts.tolist(), rules.antecedent_counts.tolist(), rules.consequent_counts.tolist(), strict=True)
    found = {(frozenset(rule[0]), frozenset(rule[1])): own for rule, own in zip(rules, counts, strict=True)}
    assert len(found) == len(rules)
    return found


def fimi_lines(rules):
    """The oracle's rules as the fimi format has them, sorted."""
    return sorted(
        f"{_words(left)} -> {_words(right)} ({both}, {both // whole}.{10000 * both // whole % 10000:04})"
        for (left, right), (both, whole, _) in rules.items()
    )


def _words(items):
    return " ".join(map(str, sorted(items)))


def _is_bound(name):
    return name.startswith(("min_", "max_")) and not name.endswith(("antecedent", "consequent", "fdr", "improvement"))


def _reaches(name, bound, counts):
    value = measure(name[4:], *counts)
    value = float(value) if isinstance(bound, float) else value
    return value >= bound if name.startswith("min_") else value <= bound


def _sized(items, side, options):
    return options.get(f"min_{side}", 1) <= len(items) <= options.get(f"max_{side}", len(items))


def _allowed(items, side, options):
    only, has, lacks = options.get(side, items), options.get(f"{side}_has", ()), options.get(f"{side}_lacks", ())
    return set(has) <= items <= set(only) and items.isdisjoint(lacks)


def _redundant(left, right, counts):
    own = Fraction(counts[left | right], counts[left])
    return any(Fraction(counts[part | right], counts[part]) >= own for part in parts(left))


def _improves(left, right, counts, least):
    rivals = (Fraction(counts[part | right], counts[part]) for part in [frozenset(), *parts(left)])
    gain = Fraction(counts[left | right], counts[left]) - max(rivals)
    return (float(gain) if isinstance(least, float) else gain) >= least


def _cutoff(rising, rate):
    """Benjamini and Hochberg's."""
    return max((value for rank, value in enumerate(rising, 1) if value <= rank * rate / len(rising)), default=-1)
