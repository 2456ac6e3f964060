"""Small inputs that other miners get wrong, through Python and through the command line."""

import json
import math
import os
import subprocess
import sys

import pytest

import oclfim
from oclfim import cli
from oclfim.association import sourcing
from tests.oracle import fimi_text


def baskets(text):
    """`tea jam x2 / tea` is two baskets of tea and jam, and one of tea."""
    found = []
    for words in map(str.split, text.split("/")):
        repeats = int(words.pop()[1:]) if words[-1][0] == "x" else 1
        found += [words] * repeats
    return found


NESTED = baskets("tea jam oat x2 / tea jam / tea fig x2 / fig")


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """The command line, in this process and in the test's folder. Gives standard output and standard error."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        returned, shown = cli.run(list(map(str, arguments))), capsys.readouterr()
        assert returned == status, shown.err
        return shown

    return run


@pytest.fixture(params=["python", "shell"])
def ask(request, command, tmp_path):
    """`mine` or `rules` by one of the two ways in, as a dict from text such as `jam,oat -> tea` to a row."""

    def run(name, transactions, **options):
        if request.param == "python":
            rows = getattr(oclfim, name)(transactions, **options).to_arrow().to_pylist()
        else:
            (tmp_path / "in.dat").write_text(fimi_text(transactions))
            words = [
                f"--{key.replace('_', '-')}" + ("" if value is True else f"={value}") for key, value in options.items()
            ]
            text = command(name, "in.dat", "--format", "jsonl", *words).out
            rows = [json.loads(line, parse_constant=pytest.fail) for line in text.splitlines()]
        sides = ["items"] if name == "mine" else ["antecedent", "consequent"]
        return {" -> ".join(",".join(row[side]) for side in sides): row for row in rows}

    return run


def column(rows, name):
    return {key: row[name] for key, row in rows.items()}


def test_support_on_the_threshold(ask):
    data = baskets("tea jam x7 / tea x3 / oat x90")
    assert column(ask("mine", data, min_support=0.07), "count") == {"oat": 90, "tea": 10, "jam": 7, "jam,tea": 7}
    assert set(ask("mine", data, min_support=0.0701)) == {"oat", "tea"}


def test_confidence_on_the_threshold(ask):
    found = ask("rules", baskets("tea jam x3 / tea / oat"), min_support=0.2, min_confidence=0.75)
    assert column(found, "confidence") == {"jam -> tea": 1, "tea -> jam": 0.75}


def test_lift_on_the_threshold(ask):
    data = baskets("tea jam x3 / tea / jam x12 / oat x4")
    found = ask("rules", data, min_support=0.05, min_lift=1, min_confidence=0)
    assert column(found, "lift") == {"tea -> jam": 1, "jam -> tea": 1}


def test_rules_from_condensed_results(ask):
    assert set(ask("mine", NESTED, min_support=0.3, target="closed")) == {
        "tea",
        "fig",
        "jam,tea",
        "fig,tea",
        "jam,oat,tea",
    }
    spanning = {"jam,oat -> tea", "oat,tea -> jam", "oat -> jam,tea"}
    assert set(ask("rules", NESTED, min_support=0.3, min_confidence=1, target="maximal")) == spanning
    assert set(ask("rules", NESTED, min_support=0.3, min_confidence=1)) == spanning | {
        "jam -> tea",
        "oat -> tea",
        "oat -> jam",
    }


def test_length_limits_filter(ask):
    assert len(ask("mine", NESTED, min_support=0.3, max_length=2)) == 8
    assert set(ask("mine", NESTED, min_support=0.3, max_length=2, target="maximal")) == {"fig,tea"}
    assert set(ask("rules", NESTED, min_support=0.3, max_length=2, target="maximal")) == {"fig -> tea", "tea -> fig"}


def test_float_labels_come_back_as_floats():
    rules = oclfim.rules([[1.25, 1.75], [1.25, 1.75], [1.25]], min_support=0.5, min_confidence=0.5)
    assert [(*rule[:2], rule.confidence) for rule in rules] == [((1.25,), (1.75,), 2 / 3), ((1.75,), (1.25,), 1)]


@pytest.mark.parametrize("name", ["mine", "rules"])
def test_nothing_frequent_gives_the_usual_columns_and_a_hint(command, name):
    function, data = getattr(oclfim, name), baskets("tea / jam / oat")
    empty, full = function(data, min_support=0.5), function(NESTED, min_count=1)
    assert len(empty) == 0
    assert empty.to_pandas().dtypes.to_dict() == full.to_pandas().dtypes.to_dict()
    assert empty.to_arrow().schema == full.to_arrow().schema
    with open("in.dat", "w") as file:
        file.write(fimi_text(data))
    shown = command(name, "in.dat", "--min-support", 0.5, "--format", "csv")
    assert shown.out == ",".join(full.columns()) + "\n"
    assert "a count of 2, and the top count is 1" in shown.err
    with pytest.raises(oclfim.InputError, match="no transactions"):
        function([], min_support=0.5)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_measures_that_divide_by_zero(ask):
    found = ask("rules", baskets("bag tea jam x2 / bag jam / bag"), min_support=0.5, min_confidence=0, measures="all")
    assert [found["tea -> jam"][name] for name in ("confidence", "lift", "leverage")] == [1, 4 / 3, 1 / 8]
    assert found["tea -> jam"]["conviction"] in (math.inf, None)  # JSON has no infinity
    assert found["jam -> tea"]["conviction"] == 3 / 2


@pytest.mark.parametrize(
    ("option", "value", "remedy"),
    [
        ("min_support", 0, "--min-count"),
        ("min_support", -0.1, "--min-count"),
        ("min_support", 2, "--min-count"),
        ("min_support", math.nan, "such as 0.01"),
        ("min_confidence", 80, "80%"),
        ("min_confidence", math.nan, "such as 0.01"),
        ("min_lift", -1, "0 or more"),
        ("max_p_value", 5, "5%"),
        ("max_length", 0, "1 or more"),
        ("max_consequent", 0, "1 or more"),
        ("measures", "lyft", "lift"),
    ],
)
def test_thresholds_out_of_range_are_refused_with_the_remedy(command, option, value, remedy):
    options = {"min_support": 0.5, option: value}
    with pytest.raises(oclfim.UsageError, match=remedy):
        oclfim.rules(NESTED, **options)
    words = [f"--{key.replace('_', '-')}={own}" for key, own in options.items()]
    assert remedy in command("rules", "in.dat", *words, status=2).err


@pytest.mark.usefixtures("compiled")
def test_one_huge_basket(command, tmp_path):
    huge = [list(range(40))]
    (tmp_path / "in.dat").write_text(fimi_text(huge))
    for options, total in (({}, 2**40 - 1), ({"target": "maximal"}, 1), ({"max_length": 2}, 820)):
        assert oclfim.mine(huge, min_support="100%", count=True, **options).total == total
        words = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
        assert command("mine", "in.dat", "--min-support", "100%", "--count", *words).out.endswith(f"total\t{total}\n")
    with pytest.raises(oclfim.LimitError, match=r"number 1 has 40 items.*--max-length"):
        oclfim.mine(huge, min_support="100%", memory=oclfim.runtime.memory.resident() + (200 << 20))
    shown = command("preview", "in.dat").out
    assert "1,099,511,627,775" in shown
    assert "number 1 (40 items)" in shown


@pytest.mark.parametrize("name", ["saved.csv", "saved.parquet"])
def test_saved_results_with_a_comma_in_a_label(command, tmp_path, name):
    data = [["salt, fine", "tea"], ["salt, fine", "tea"], ["tea"]]
    expected = [(("salt, fine",), 2), (("tea",), 3), (("salt, fine", "tea"), 2)]
    oclfim.mine(iter(data), min_support=0.6).save(name)
    assert list(oclfim.load(name)) == expected
    (tmp_path / "in.csv").write_text('"salt, fine",tea\n"salt, fine",tea\ntea\n')
    command("mine", "in.csv", "--min-support", 0.6, "-o", name)
    assert list(oclfim.load(name)) == expected


def test_rule_filters(ask):
    options = {"min_support": 0.3, "min_confidence": 0.6, "consequent": "tea"}
    needed = {"fig -> tea": 2 / 3, "jam -> tea": 1, "oat -> tea": 1}
    assert column(ask("rules", NESTED, **options), "confidence") == needed | {"jam,oat -> tea": 1}
    assert column(ask("rules", NESTED, drop_redundant=True, **options), "confidence") == needed


def test_a_filter_that_names_an_unknown_item_says_so():
    rules = oclfim.rules(NESTED, min_count=2, consequent="tae")
    assert len(rules) == 0
    assert "'tae'" in rules.summary.notes[0]


@pytest.mark.parametrize("target", ["all", "closed", "maximal"])
@pytest.mark.parametrize("source", [["in.dat"], ["--store", "store"]])
def test_rules_from_saved_itemsets_are_those_from_the_transactions(command, tmp_path, monkeypatch, source, target):
    (tmp_path / "in.dat").write_text(fimi_text(NESTED))
    command("build", "in.dat", "--store", "store")
    mining = [*source, "--min-count", 2, "--target", target]
    expected = command("rules", *mining, "--sort", "--format", "csv").out
    for name in ("saved.parquet", "saved.csv"):
        command("mine", *mining, "-o", name)
    assert command("rules", *source, "--itemsets", "saved.csv", "--sort", "--format", "csv").out == expected
    monkeypatch.chdir(tmp_path / "store")
    assert command("rules", "../saved.parquet", "--sort", "--format", "csv").out == expected


def test_a_source_that_is_gone_or_changed_is_an_error(tmp_path):
    path, data = tmp_path / "in.dat", list(NESTED)
    path.write_text(fimi_text(NESTED))
    from_file, from_list, from_generator = (
        oclfim.mine(source, min_count=2, target="maximal") for source in (path, data, iter(data))
    )
    every, before = oclfim.mine(path, min_count=2), path.stat()
    path.write_text(fimi_text(NESTED).replace("tea jam\n", "tea oat\n"))
    with pytest.raises(oclfim.InputError, match=r"in\.dat: changed"):
        from_file.rules()
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(oclfim.InputError, match="changed"):
        from_file.rules()
    path.unlink()
    with pytest.raises(oclfim.InputError, match="is gone"):
        from_file.rules()
    data[-1] = ["fig", "oat"]
    with pytest.raises(oclfim.InputError, match="changed"):
        from_list.rules()
    with pytest.raises(oclfim.InputError, match="not at hand"):
        from_generator.rules()
    assert len(from_generator.rules(source=NESTED)) == len(from_file.rules(source=NESTED)) == 8
    assert len(every.rules()) == 14


def test_a_weighted_table_is_read_again_in_the_same_way(command, tmp_path):
    (tmp_path / "in.csv").write_text("tea|jam\ntea\noat\n")
    (tmp_path / "weights.txt").write_text("5000000000\n2500000000\n1\n")
    reading = "--layout", "baskets", "--separator", "|", "--no-header", "--weights", "weights.txt"
    command("mine", "in.csv", *reading, "--min-count", 2, "--target", "maximal", "-o", "saved.parquet")
    shown = command("rules", "saved.parquet", "--format", "fimi", "--sort")
    assert shown.out == "jam -> tea (5000000000, 1.0000)\ntea -> jam (5000000000, 0.6666)\n"


def test_itemsets_from_elsewhere_are_checked():
    make = oclfim.Itemsets.from_lists
    assert [rule[:3] for rule in make([{2, 1}, [1], [2]], [2, 2, 3], 4).rules(min_confidence=1)] == [((1,), (2,), 2)]
    with pytest.raises(oclfim.InputError, match="subsets"):
        make([[1, 2], [1], [3]], [2, 2, 3], 4).rules()
    with pytest.raises(oclfim.InputError, match="higher count"):
        make([[1, 2], [1], [2]], [3, 2, 3], 4).rules()
    with pytest.raises(oclfim.InputError, match="another count"):
        make([[1, 2], [2, 1]], [3, 2], 4)
    with pytest.raises(oclfim.InputError, match="whole number"):
        make([[1]], [0.5], 4)


def test_a_higher_threshold_narrows_collected_itemsets_and_a_lower_one_is_refused():
    itemsets = oclfim.mine(NESTED, min_count=2)
    assert list(itemsets.rules(min_count=3)) == list(oclfim.rules(NESTED, min_count=3))
    with pytest.raises(oclfim.UsageError, match="Mine again"):
        itemsets.rules(min_count=1)


@pytest.mark.parametrize(("min_support", "min_confidence", "total"), [(0.001, 0.5, 5668), (0.006, 0.25, 463)])
def test_groceries_has_the_rules_that_arules_finds(datasets, min_support, min_confidence, total):
    options = {"min_support": min_support, "min_confidence": min_confidence, "max_consequent": 1}
    rules = oclfim.rules(datasets / "groceries.csv", **options)
    assert len(rules) == oclfim.rules(datasets / "groceries.csv", count=True, **options).total == total
    assert total == 463 or (rules.measure("confidence") == 0.5).sum() == 452


def test_chess_has_the_rules_that_borgelts_fpgrowth_finds(datasets):
    options = {"min_count": 1900, "min_confidence": "80%", "max_consequent": 1}
    assert oclfim.rules(datasets / "chess.dat", count=True, **options).total == 1_991_876
    assert oclfim.rules(datasets / "chess.dat", output=os.devnull, **options).rules == 1_991_876


@pytest.mark.parametrize("name", ["mine", "rules"])
def test_a_small_job_imports_no_heavy_library(tmp_path, name):
    (tmp_path / "in.dat").write_text("1 2\n1\n")
    code = f"import sys, oclfim.cli; oclfim.cli.run([{name!r}, 'in.dat', '--min-count=1']); print(*sys.modules)"
    words = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True).stdout.split()
    assert "oclfim.search" in words
    assert not {"pyarrow", "pandas", "h5py", "oclfim.association" * (name == "mine")} & set(words)


@pytest.mark.parametrize(
    ("options", "note"),
    [
        ({"exclude": "Tea"}, "--exclude 'Tea': no item is spelled so. Did you mean 'tea'?"),
        ({"require": "rum"}, "--require 'rum': no transaction holds such an item"),
        ({"require": "gin"}, "--require 'gin': this is too rare to be in any itemset: its count is at most 1,"),
        ({"consequent": "gin"}, "--consequent 'gin': this is too rare"),
        ({"consequent": "g*"}, "--consequent 'g*': this is too rare"),
        ({"antecedent_lacks": "x*"}, "--antecedent-lacks 'x*': no transaction holds such an item"),
        ({"exclude": "gin"}, None),
    ],
)
def test_a_named_item_that_can_match_nothing_gets_a_true_note(command, tmp_path, recwarn, options, note):
    (tmp_path / "in.dat").write_text(fimi_text([*NESTED, ["gin"]]))
    oclfim.rules("in.dat", min_count=2, **options)
    warned = [str(warning.message) for warning in recwarn if warning.category is oclfim.NoteWarning]
    assert [text[: len(note)] for text in warned] == ([note] if note else [])
    recwarn.clear()
    words = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    assert command("rules", "in.dat", "--min-count", 2, *words).err.splitlines()[:-1] == [
        f"oclfim: {w}" for w in warned
    ]
    assert not recwarn


def test_a_star_is_any_text_unless_an_item_has_that_very_label():
    data = [["os=ios", "status=500", "5*", "a[1]"], ["os=ios", "status=503", "55", "a1"], ["os=ios", "status=200"]]

    def consequents(**options):
        return {rule.consequent[0] for rule in oclfim.rules(data, min_count=1, max_consequent=1, **options)}

    assert consequents(consequent="status=5*") == {"status=500", "status=503"}
    assert consequents(consequent="5*") == {"5*"}
    assert consequents(consequent="a[*") == {"a[1]"}
    assert consequents(exclude="*=*", consequent_lacks="a*") == {"5*", "55"}
    assert oclfim.mine(data, min_count=1).rules(antecedent="os=*", consequent="st*0").summary.tests == 2


@pytest.mark.parametrize("target", ["all", "closed"])
def test_a_source_beside_itemsets_must_be_the_one_that_was_mined(target):
    itemsets = oclfim.mine(NESTED, min_count=2, target=target)
    assert list(itemsets.rules(source=NESTED)) == list(itemsets.rules())
    with pytest.raises(oclfim.InputError, match="evaluate"):
        itemsets.rules(source=baskets("tea jam oat x2 / jam fig / tea fig / tea / tea fig"))
    with pytest.raises(oclfim.InputError, match="no such file"):
        itemsets.rules(source="nope.csv")


@pytest.mark.parametrize("options", [{"best": 10}, {"drop_redundant": True}, {"output": os.devnull}, {}])
def test_rules_that_cannot_be_gone_through_are_refused_with_their_number_and_cause(command, options):
    data = [*NESTED, range(22), range(22)]
    with pytest.raises(oclfim.LimitError, match=r"about 31,000,000,000 rules.*number 7 has 22.*--max-consequent"):
        oclfim.rules(data, min_count=2, **options)


def test_a_long_closed_itemset_gives_its_few_rules_or_only_their_number():
    twins = [list(range(300))] * 2
    assert len(oclfim.rules(twins, min_count=2, target="closed", max_antecedent=1)) == 300
    assert oclfim.rules(twins, min_count=2, target="closed", count=True).total == 2**300 - 2
    with pytest.raises(oclfim.LimitError, match=r"about 2\.00e\+90 rules"):
        oclfim.rules(twins, min_count=2, target="closed", min_confidence=0.5, count=True)


def test_a_filter_on_a_side_keeps_the_search_out_of_the_other_transactions():
    data = [list(range(60))] * 2 + baskets("ios v4 error x3 / ios v3 x2 / web v4 timeout x2")
    rules = oclfim.rules(data, min_count=2, consequent=["error", "timeout"], min_confidence=1, drop_redundant=True)
    assert [rule[:2] for rule in rules] == [(("web",), ("timeout",)), (("ios", "v4"), ("error",))]
    assert rules.summary.tests == 6


def test_very_long_twins_are_refused_before_their_pairs_are_counted(monkeypatch):
    monkeypatch.setattr(sourcing, "BRIEF_LOOK", math.inf)
    with pytest.raises(oclfim.LimitError, match=r"at least 1\.23e\+903 itemsets.*number 7 has 3,000"):
        oclfim.rules([*NESTED, range(3000), range(3000)], min_count=2, best=3)
