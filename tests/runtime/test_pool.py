"""Work that is spread over threads."""

import itertools
import time

import pytest

from oclfim.runtime.threads import MOST_THREADS, mapped


def test_results_keep_their_order_though_the_first_take_longest():
    assert list(mapped(lambda n: time.sleep(n / 1000) or n, range(9, 0, -1))) == list(range(9, 0, -1))


def test_only_a_few_values_are_taken_ahead():
    values = itertools.count()
    assert next(mapped(str, values)) == "0"
    assert next(values) <= MOST_THREADS + 1


def test_an_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(mapped(lambda n: 1 / n, [1, 0, 2]))
