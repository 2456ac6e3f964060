"""What a report holds. test_page.py tries its page in a browser."""

import collections
import io
import re

import pytest

import oclfim
from oclfim import cli, reporting
from oclfim.reporting import selection
from tests.harness import ROOT, built, shards_in
from tests.rule_oracle import as_rule_dict
from tests.store.shops import LONG, as_frame, make_sales

SHOP = {"source": ROOT / "data/shop.csv", "id_column": "Order", "item_column": "Product", "min_support": 0.01}


@pytest.fixture(scope="module")
def shop():
    return oclfim.report(**SHOP, min_confidence=0.3)


def test_the_page_refers_to_nothing_outside_itself(shop):
    markup = re.sub(r"(?s)(<script[^>]*>).*?</script>", r"\1", shop.html())
    assert "default-src 'none'" in markup
    assert not re.search(r"\b(src|href)=|url\(|@import", markup)


def test_python_draws_the_same_plots_from_itemsets_and_rules(shop):
    itemsets, rules = oclfim.mine(**SHOP), oclfim.rules(**SHOP, min_confidence=0.3, by="lift")
    assert reporting.item_frequencies(itemsets).to_json() == shop.plots["items"].to_json()
    assert reporting.itemsets_by_length(itemsets).to_json() == shop.plots["lengths"].to_json()
    assert reporting.rule_scatter(rules).to_json() == shop.plots["scatter"].to_json()
    assert reporting.rule_graph(rules).to_json() == shop.plots["graph"].to_json()


def test_a_figure_names_every_rule_on_a_spot_and_keeps_labels_as_text():
    [points] = oclfim.report([["<b>tea", "$jam$"]], min_count=1).plots["scatter"].data
    assert all("&lt;b&gt;tea → &#36;jam&#36;" in text and "&#36; → &lt;b&gt;tea" in text for text in points.hovertext)


@pytest.mark.parametrize("options", [{}, {"target": "closed"}, {"by": "p_value"}, {"by": "confidence"}, {"best": 3000}])
def test_of_many_rules_the_best_and_each_items_best_are_kept_and_all_are_counted(options, monkeypatch):
    asked = SHOP | {"min_support": 0.002, "by": "lift"} | options
    rules, blocks = list(oclfim.rules(**asked)), selection.Chooser.blocks

    def in_small_blocks(chooser):  # so that later rules meet the bars that earlier ones set
        return (block[at : at + 500] for block in blocks(chooser) for at in range(0, len(block), 500))

    monkeypatch.setattr(selection, "JUDGED_AT_ONCE", 100)
    monkeypatch.setattr(selection.Chooser, "blocks", in_small_blocks)
    report = oclfim.report(**asked, rows=50)
    kept = list(report.rules)
    assert report.summary.rules == len(rules) > len(kept)
    assert kept[:50] == rules[:50]
    for side, totals in enumerate((report.left_totals, report.right_totals)):
        of_item = collections.defaultdict(list)
        for rule in rules:
            for label in rule[side]:
                of_item[label].append(rule)
        assert totals.tolist() == [len(of_item[label]) for label in report.rules.labels]
        for own in of_item.values():
            simplest = sorted(own, key=lambda rule: len(rule.antecedent + rule.consequent))
            assert {*own[:10], *simplest[:10]} <= set(kept)


@pytest.mark.parametrize(
    "options",
    [
        {"min_confidence": 0.99, "min_lift": 40},
        {"min_lift": 99, "max_adjusted_p_value": 0},
        {"min_support": 0.9, "min_confidence": 0.95},
        {"min_support": 0.2, "min_antecedent": 2, "target": "closed"},
    ],
)
def test_with_no_rules_the_advice_names_values_that_give_some(options):
    advice = oclfim.report(**SHOP | options).summary.notes[0]
    eased = {name.replace("-", "_"): value for name, value in re.findall(r"--([a-z-]+)[ =](\S+)", advice)}
    asked = SHOP | options | ({"min_support": None} if "min_count" in eased else {}) | eased
    assert "at least 10 rules" in advice
    assert oclfim.rules(**asked, count=True).total >= 10


@pytest.mark.parametrize(
    ("baskets", "options", "text"),
    [
        ([["tea"], ["jam"]], {"min_count": 2}, "nothing is frequent"),
        ([["tea"], ["jam"]], {"min_count": 1}, "gives none either"),
        (iter([["tea", "jam"], ["tea"]]), {"min_count": 2}, "oclfim preview"),
        ([[1, 2]], {"min_count": 1, "best": 1}, '"conviction":[null,null]'),
        ([[7, "7", (1, 2)]], {"top_k": 7}, '"total":12'),
    ],
)
def test_small_and_empty_results_make_a_page_and_figures(baskets, options, text):
    file, report = io.BytesIO(), oclfim.report(baskets, **options)
    report.save(file)
    assert text.encode() in file.getvalue()
    assert len(report.plots["scatter"].data[0].x) == report.summary.rules


def test_the_command_reports_on_a_store_and_never_writes_over_it(tmp_path, capsys):
    [folder] = built(tmp_path, [["tea", "jam"], ["tea"]], shards=1)
    [shard] = shards_in(folder)
    arguments = ["--store", str(folder), "--min-count", "1", "-o"]
    saved = shard.read_bytes()
    for command in ("mine", "rules", "report"):
        assert cli.run([command, *arguments, str(shard)]) == 2
    assert shard.read_bytes() == saved
    assert cli.run(["report", *arguments, str(tmp_path / "page.html")]) == 0
    assert "2 rules from 3 itemsets" in capsys.readouterr().err
    assert "<h1>Itemsets and rules in disk0</h1>" in (tmp_path / "page.html").read_text("utf-8")


@pytest.mark.parametrize("name", ["rules.xlsx", "rules.CSV", "page.pdf", "page.html.gz"])
def test_a_page_is_not_saved_under_the_name_of_another_format(name, shop, tmp_path):
    for save in (shop.save, lambda path: oclfim.report("never-read.csv", min_count=1, output=path)):
        with pytest.raises(oclfim.UsageError, match="an HTML page"):
            save(tmp_path / name)


@pytest.mark.parametrize("options", [{}, {"max_antecedent": 1, "max_consequent": 1}, {"consequent": ["i3"]}])
def test_a_groups_report_is_that_of_its_transactions_alone(options):
    sales = as_frame(make_sales(5, ["north", "south", "west"]))
    options = LONG | options | {"min_count": 2, "min_confidence": 0.3}
    for shop, own in oclfim.report(sales, group_by="shop", **options).items():
        alone = oclfim.report(sales[sales.shop == shop], **options)
        assert as_rule_dict(own.rules) == as_rule_dict(alone.rules)
        assert (dict(own.lengths), dict(own.items)) == (dict(alone.lengths), dict(alone.items))


@pytest.mark.parametrize(("option", "shown"), [("max_fdr", "p_value"), ("max_adjusted_p_value", "adjusted_p_value")])
def test_a_test_of_significance_adds_only_its_own_column(option, shown):
    made = oclfim.report([["tea", "jam"], ["oat"]], min_count=1, **{option: 1})
    assert made.rules.measures == ("support", "confidence", "lift", "leverage", "conviction", shown)
