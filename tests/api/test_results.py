"""What is done with results: sorting them, making Python objects of them, and spelling their numbers."""

import gc
import io

import numpy as np
import pytest

import oclfim
from oclfim.association.measures import Evidence
from oclfim.core.ragged import row_order


@pytest.mark.parametrize(("columns", "bits"), [(1, 1), (3, 4), (9, 14), (40, 2), (3, 32), (2, 62)])
def test_rows_are_sorted_stably_however_wide_they_are(columns, bits):
    random = np.random.default_rng(bits)
    table = random.choice(random.integers(0, 1 << bits, 3), (500, columns))
    assert row_order(table).tolist() == sorted(range(500), key=table.tolist().__getitem__)


def test_the_garbage_collector_runs_between_itemsets():
    itemsets = oclfim.mine([range(16)], min_count=1)
    assert all(gc.isenabled() for _ in itemsets)
    assert len(set(itemsets)) == len(itemsets.to_pandas()) == 2**16 - 1


def test_a_measure_is_written_as_python_spells_it(monkeypatch):
    random = np.random.default_rng(1)
    round_values = np.concatenate((2.0 ** np.arange(-1074, 1024), [float(f"1e{k}") for k in range(-323, 309)]))
    values = np.concatenate(
        (
            [0.0, -0.0, np.inf, np.finfo(float).max],
            *(np.nextafter(round_values, towards) for towards in (0, round_values, np.inf)),
            random.integers(0, 0x7FF << 52, 10_000).view(float),
            random.integers(-1000, 1000, 10_000) / random.integers(1, 1000, 10_000),
            random.integers(1, 1000, 10_000) * 10.0 ** random.integers(-8, 20, 10_000),
        )
    )
    given = 0

    def next_values(evidence, measure):
        nonlocal given
        given += len(evidence)
        return values.take(np.arange(given - len(evidence), given), mode="wrap")

    monkeypatch.setattr(Evidence, "values", next_values)
    file = io.BytesIO()
    oclfim.rules([range(10)], min_count=1, min_confidence=1, measures="lift", output=file, format="csv")
    written = [line.split(",")[-3] for line in file.getvalue().decode().splitlines()[1:]]
    assert written[: len(values)] == list(map(repr, values.tolist()))
