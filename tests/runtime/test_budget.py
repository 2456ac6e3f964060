"""Stages lease their bytes from one budget, which can refuse."""

import re

import pytest

import oclfim
from oclfim.core.sizes import MIB
from oclfim.runtime.budget import Budget


def test_data_that_can_spill_always_leaves_room_for_what_comes_later():
    budget = Budget(200)
    first, second = budget.lease(), budget.lease()
    assert (first.try_hold(51), first.try_hold(50), second.try_hold(26), second.try_add(25)) == (False, True) * 2
    assert budget.lease().hold(25, "the rest").nbytes == 25


def test_a_lease_ends_with_its_block_or_its_owner():
    budget = Budget(200)
    with budget.lease().hold(100, "a table"):
        assert budget.free == 0
    owner = [budget.lease().hold(100, "a table")]
    owner.clear()
    assert budget.free == 100


def test_a_refusal_names_a_budget_that_is_enough():
    with pytest.raises(oclfim.LimitError, match=r"a table would take at least 70\.0 MiB") as refusal:
        Budget(100 * MIB).lease().hold(70 * MIB, "a table")
    more = int(re.search(r"Raise --memory by (\d+)M", str(refusal.value))[1])
    assert Budget((100 + more) * MIB).lease().hold(70 * MIB, "a table").nbytes == 70 * MIB
