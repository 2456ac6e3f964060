"""IBM Quest baskets, after Agrawal and Srikant, "Fast Algorithms for Mining Association Rules" (1994)."""

from dataclasses import dataclass

import numpy as np

from tools.generator.tables import Model, alias_table, fixed_point, group_table, length_table, random_state

CORRUPTION_VARIANCE = 0.1


@dataclass(frozen=True)
class Quest:
    """The paper's parameters, but for D: any number of transactions can be drawn from one model."""

    length: float = 10  # T
    pattern_length: float = 4  # I
    items: int = 1000  # N
    patterns: int = 10_000  # L
    correlation: float = 0.5
    corruption: float = 0.5

    def model(self, seed: int) -> Model:
        random = random_state(seed)
        patterns = self._draw_patterns(random)
        weights = random.exponential(size=self.patterns)
        corruption = random.normal(self.corruption, CORRUPTION_VARIANCE**0.5, self.patterns).clip(0, 1)
        lengths = np.arange(1, int(self.length + 8 * self.length**0.5) + 8)
        log_poisson = np.cumsum(np.log(self.length / lengths))
        return Model(
            "quest",
            [*length_table(log_poisson), *alias_table(weights), *group_table(patterns), fixed_point(corruption)],
            self.items,
            longest=len(lengths) + max(map(len, patterns)),
        )

    def _draw_patterns(self, random: np.random.RandomState) -> list[np.ndarray]:
        """Draw the potentially large itemsets. Each takes a share of its items from the one before."""
        sizes = random.poisson(self.pattern_length, self.patterns).clip(1, self.items)
        inherited = np.rint(sizes * random.exponential(self.correlation, self.patterns).clip(0, 1)).astype(int)
        patterns = []
        previous = np.empty(0, int)
        for size, shared in zip(sizes.tolist(), inherited.tolist(), strict=True):
            members = set(random.permutation(previous)[:shared].tolist())
            while len(members) < size:
                members.update(random.randint(self.items, size=size - len(members)).tolist())
            previous = np.array(sorted(members))
            patterns.append(previous)
        return patterns
