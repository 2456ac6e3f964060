"""What is asked of a population: all that the search and the short list share."""

import math

import numpy as np

from oclfim.core.arrays import Vector
from oclfim.core.errors import InputError, UsageError
from oclfim.discovery.conditions import Conditions
from oclfim.discovery.counting import Counter
from oclfim.discovery.found import Found
from oclfim.discovery.options import Ranking
from oclfim.discovery.outcomes import Binary, Numeric, Outcome
from oclfim.discovery.population import Population
from oclfim.discovery.reach import Reach, quick_reach
from oclfim.discovery.totals import COUNT, ItemsetTable, Scale, Totals
from oclfim.runtime.job import Job

LEAST_P_VALUE = 1e-300


class Question:
    def __init__(
        self, job: Job, population: Population, conditions: Conditions, ranking: Ranking, min_count: int
    ) -> None:
        self.job, self.population, self.ranking, self.min_count = job, population, ranking, min_count
        self.conditions = conditions
        self.places = self.conditions.places()
        self.descriptions = self.conditions.descriptions()
        if ranking.max_length or ranking.unfiltered:
            self.reach = Reach(ranking.max_length or math.inf)
        else:
            self.reach = quick_reach(conditions, population.transactions)
        self.outcome: Outcome
        _check_varies(population)
        if (numbers := population.numbers) is None:
            self.counter = Counter(job, population, self.conditions, None)
            self.outcome = Binary(population.transactions, population.positives)
        else:
            scale = Scale.between(numbers.lowest, numbers.highest, population.transactions)
            self.counter = Counter(job, population, self.conditions, scale)
            everything = np.full((1, 1), self.conditions.none)
            self.outcome = Numeric(self.counter.sums(everything)[0], scale, numbers, job.ranks)
            self.counter.rescale(self.outcome.scale)
        if ranking.by == "lift" and self.outcome.overall <= 0:
            raise UsageError(
                f"the mean of {population.outcome} is {self.outcome.overall:g}, and a lift needs one above 0. "
                "Pass another --by, such as binomial."
            )

    def tests(self, lengths: Vector) -> Vector:
        """What Bonferroni's correction multiplies a p-value by. Length L has the share 1 / (L (L + 1)) of alpha."""
        so_far = np.cumsum(self.descriptions) - 1
        return lengths * (lengths + 1.0) * so_far[np.minimum(lengths, len(so_far) - 1)]

    def critical(self, lengths: Vector | int) -> Vector:
        """The one-sided p-value at which a subgroup of each length is significant."""
        tests = self.tests(np.asarray(lengths)) * len(self.ranking.signs)
        return np.maximum(self.ranking.alpha / np.maximum(tests, 1), LEAST_P_VALUE)

    def found(self, itemsets: ItemsetTable, totals: Totals) -> Found:
        """Judge itemsets by their exact totals."""
        gaps, signs = self.outcome.gaps(totals), self.ranking.signs
        own_signs = np.full(len(gaps), signs[0]) if len(signs) == 1 else np.where(gaps < 0, -1, 1)
        qualities = self.outcome.quality(self.ranking.by, totals[:, COUNT], own_signs * gaps)
        return Found(itemsets, (itemsets != self.conditions.none).sum(axis=1), totals, qualities, own_signs)

    def nothing(self) -> Found:
        return self.found(np.zeros((0, 1), np.uint32), np.zeros((0, self.counter.terms), np.int64))


def _check_varies(population: Population) -> None:
    name, outcome, numbers = population.name, population.outcome, population.numbers
    if numbers is not None and numbers.highest - numbers.lowest < 1e-100:
        cause = f"{outcome} is {numbers.lowest:g} in every transaction"
    elif numbers is None and population.positives in (0, population.transactions):
        cause = f"{outcome} holds for {'all' if population.positives else 'none'} of the transactions"
        if population.left_out:
            cause += f" that have an outcome, and {population.left_out:,} have none"
    else:
        return
    remedy = (
        'If a blank means no, pass --outcome-where "COLUMN IS NOT NULL"' if population.left_out else "Check the outcome"
    )
    raise InputError(f"{name}: {cause}, so no subgroup can differ from the rest. {remedy}.")
