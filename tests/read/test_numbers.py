"""Numbers for bins and weights, however they are written and wherever in the file they start."""

import pandas as pd
import pytest

from oclfim import InputError, UsageError
from oclfim.read import Cases, Equals, Number
from tests.read.reading import read_all
from tests.read.test_exports import lines, read_text
from tests.read.test_tables import stream


def table(cells, separator=";"):
    return f"kind{separator}income\n" + lines(cells, f'a{separator}"{{}}"'.format)


@pytest.mark.parametrize(
    "cells",
    [
        ["950.5", "2236.5", "-3"],
        ["950,5", "2236,5", "-3"],
        ["950,50", "2.236,50", "3,00-"],
        ["950,50 €", "2\u202f236,50 €", "\u22123,00 €"],
        ["$950.50", "$2,236.50", "($3.00)"],
        ["950.5", "2'236.5", "-3"],
    ],
)
@pytest.mark.parametrize("separator", ";,")
def test_a_number_is_read_where_the_column_leaves_no_doubt(cells, separator):
    found = read_all(stream(table([*cells, "NA"], separator)), bins=2)
    assert found.settings.edges == {"income": (950.5,)}
    assert [len(basket) for basket in found.baskets] == [2, 2, 2, 1]
    assert read_all(stream(table(cells, separator)), {"n": Number(2)}, header=True, layout="categorical").facts[
        "n"
    ] == [950.5, 2236.5, -3]


@pytest.mark.parametrize(("text", "separator"), [("1,250", ","), ("1,250", ";"), ("1.253", ";"), ("1.250", ",")])
def test_a_mark_that_may_be_either_is_a_question(text, separator):
    content = table([text, "7", "900"], separator)
    with pytest.raises(InputError, match=r"line 2, column income.*--decimal"):
        read_all(stream(content), bins=2)
    edges = {mark: read_all(stream(content), bins=2, decimal=mark).settings.edges["income"] for mark in ".,"}
    assert (edges.pop(text[1]), *edges.values()) == ((7,), (900,))


def test_a_later_number_with_the_other_mark_is_an_error():
    with pytest.raises(InputError, match=r"line 203, column income: '2,5'.*--decimal"):
        read_all(stream(table(["1.5", *map(str, range(200)), "2,5"], ",")), bins=2, tuning="block_bytes=200")


def test_weights_may_have_marks():
    assert read_all(stream(table(["1.200", "3,0"])), layout="categorical", weight_column="income").weights == [1200, 3]
    assert read_all([["nut"]] * 2, weights=stream("1,200,000\n3,000\n")).weights == [1_200_000, 3000]
    with pytest.raises(InputError, match=r"line 1.*--decimal"):
        read_all([["nut"]] * 2, weights=stream("1.000\n3\n"))


@pytest.mark.parametrize("first", ["0", ""])
def test_numbers_that_start_late_are_cut(first):
    found = read_text("hue,toll\n" + f"red,{first}\n" * 1300 + lines(range(1, 1301), "red,{}".format), bins=4)
    assert found.settings.edges == {"toll": (1, 651) if first else (326, 651, 976)}
    assert found.baskets[0] == ({"hue=red", "toll=[-inf,1)"} if first else {"hue=red"})


def test_a_column_of_few_numbers_keeps_its_labels():
    found = read_text("code,size\n" + "007,1\n1.50,2\n" * 700 + "007,3+\n", bins=2)
    assert (found.baskets[1], found.baskets[-1]) == ({"code=1.50", "size=2"}, {"code=007", "size=3+"})


def test_a_column_that_text_keeps_from_being_cut_is_named():
    assert "column income is not cut" in read_all(stream(table(["1", "2", "3", "4", "?"])), bins=2).notes


@pytest.mark.parametrize("options", [{"bins": {"income": 4}}, {"bins": 4}, {"bins": "income=4", "item_column": "hue"}])
def test_a_sorted_column_is_cut_and_not_taken_for_an_id(options):
    found = read_all(pd.DataFrame({"income": range(100, 500, 10), "hue": "red"}), **options)
    assert (found.baskets[0], found.notes) == ({"income=[-inf,200)", "hue=red"}, "")


def test_a_column_cannot_be_both_cut_and_left_out():
    with pytest.raises(UsageError, match="named by --bins and by another option"):
        read_all(stream(table(["1"])), bins="income=2", ignore_column="income")


def test_a_table_of_cases_needs_no_option():
    text = "id,age,flag,status\n" + lines(range(40), lambda n: f"{n},{20 + n},{n % 2},{500.0 if n < 5 else 200}")
    facts = {"failed": Equals("status", "500", optional=True), "other": Number("status=500", optional=True)}
    cases = Cases(lambda samples: {name: [values[10]] for name, values in samples.items()})
    found = read_all(stream(text), facts, cases=cases)
    assert (found.baskets[0], found.facts) == ({"age=[-inf,30)", "flag=0"}, {"failed": [1] * 5 + [0] * 35, "other": []})
    assert read_all(stream("nut rye\nnut\n"), facts, cases=cases).baskets == [{"nut", "rye"}, {"nut"}]


@pytest.mark.parametrize("tuning", [None, "block_bytes=64"])
def test_words_among_the_numbers_of_cases_are_items(tuning):
    text = "hue,zone\nred,guest\n" + lines(range(30), "red,{}".format) + "red,?\n"
    found = read_all(stream(text), cases=Cases(lambda _: {"zone": [10]}), tuning=tuning)
    assert [max(found.baskets[row]) for row in (0, 1, 30, 31)] == [
        "zone=guest",
        "zone=[-inf,10)",
        "zone=[10,inf)",
        "zone=?",
    ]
