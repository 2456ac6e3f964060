"""The report: what it holds, and how its page behaves in a browser."""

import html
import io
import json
import os
import re
import shutil
import subprocess

import pytest

import oclfim
from oclfim import cli, reporting
from tests.harness import ROOT, built, shards_in

SHOP = {"source": ROOT / "data/shop.csv", "id_column": "Order", "item_column": "Product", "min_support": 0.01}
HOSTILE = [
    "</script><script>hacked=1</script>",
    "<img src=x onerror=hacked=1>",
    "<a href='#'>a</a><br>",
    "<!--",
    "$x$ &amp; ${y} %{x}",
    "2024-01-01",
    "007",
]
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --window-size=1280,900 --virtual-time-budget=5000 --dump-dom"
)
# Uses the page as a reader would, and leaves what it sees in the document.
VISITOR = """<script>
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const texts = (...where) => all(...where).map((node) => node.textContent);
const table = () => all("tbody tr").map((row) =>
  [...row.cells].map((cell, at) => (at < 2 ? texts("span", cell) : cell.textContent)));
const click = (text) => (all("button").find((button) => button.textContent === text).click(), table());
const type = (name, value) => {
  Object.assign(all(`[name=${name}]`)[0], { value }).dispatchEvent(new Event("input", { bubbles: true }));
  return table();
};
setTimeout(() => {
  const seen = { title: texts("h1")[0], rows: table(), status: texts("#shown")[0], next: click("Next") };
  seen.marks = ["items", "lengths", "scatter", "graph"].map((id) => all(`#${id} .point`).length);
  seen.bars = texts("#items .ytick text");
  seen.nodes = texts("#graph .annotation-text").filter(Boolean);
  Plotly.Fx.hover("items", [{ curveNumber: 0, pointNumber: 0 }]);
  seen.hover = texts("#items .hovertext");
  [seen.descending, seen.ascending] = [click("count"), click("count")];
  [seen.gin, seen.sure, seen.none] = [type("antecedent", "GIN"), type("confidence", "75"), type("consequent", "?")];
  seen.harm = [window.hacked, ...all("img, main a"), ...performance.getEntriesByType("resource")].filter(Boolean);
  document.documentElement.replaceChildren(element("output", JSON.stringify({ ...seen, faults })));
}, 1000);
</script>"""
WATCHER = """<script>
const faults = [];
addEventListener("error", (event) => faults.push(event.message), true);
addEventListener("unhandledrejection", (event) => faults.push(String(event.reason)));
addEventListener("securitypolicyviolation", (event) => faults.push(event.blockedURI));
</script>"""


def visit(report, folder):
    if not (browser := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    page = folder / "report.html"
    page.write_text(report.html().replace("<title>", WATCHER + "<title>", 1) + VISITOR, "utf-8")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [browser, *FLAGS.split(), *as_root, f"--user-data-dir={folder / 'profile'}", page.as_uri()]
    shown = subprocess.run(command, capture_output=True, timeout=180, check=True).stdout.decode()
    seen = json.loads(html.unescape(re.findall("<html[^>]*><output>(.*)</output>", shown)[0]))
    assert (seen["faults"], seen["harm"]) == ([], [])
    return seen


def sides(rows):
    return [(tuple(row[0]), tuple(row[1])) for row in rows]


@pytest.fixture(scope="module")
def shop():
    return oclfim.report(**SHOP, min_confidence=0.3)


@pytest.fixture(scope="module")
def shop_rules():
    return oclfim.rules(**SHOP, min_confidence=0.3, by="lift")


def test_the_page_draws_its_plots_and_its_table_sorts_and_filters(shop, shop_rules, tmp_path):
    seen, rules = visit(shop, tmp_path), list(shop_rules)
    assert seen["marks"] == [20, len(shop.lengths), len(rules), 25]
    assert (seen["bars"][0], seen["status"]) == ("milk", f"1 to 25 of {len(rules)}")
    assert sides(seen["rows"] + seen["next"]) == sides(rules[:50])
    counts = sorted(shop_rules.counts.tolist())
    assert [int(row[2]) for row in seen["ascending"]] == counts[:25]
    assert [int(row[2]) for row in seen["descending"]] == counts[::-1][:25]
    with_gin = [rule for rule in rules if "gin" in rule.antecedent]
    assert sorted(sides(seen["gin"])) == sorted(sides(with_gin))
    assert sorted(sides(seen["sure"])) == sorted(sides(rule for rule in with_gin if rule.confidence >= 0.75))
    assert len(seen["gin"]) > len(seen["sure"]) > len(seen["none"]) == 0


def test_labels_stay_text_in_the_browser(tmp_path):
    baskets = [[label, "tea"] for label in HOSTILE] + [HOSTILE[:1]] * 9
    seen = visit(oclfim.report(baskets, min_count=1, title=HOSTILE[0]), tmp_path)
    shortened = {label if len(label) <= 28 else label[:27] + "…" for label in [*HOSTILE, "tea"]}
    assert set(seen["bars"]) == set(seen["nodes"]) == shortened
    assert {label for row in seen["rows"] for label in row[0]} == {*HOSTILE, "tea"}
    assert seen["title"] == HOSTILE[0]
    assert seen["hover"][0].startswith(HOSTILE[0])


@pytest.mark.thorough
def test_a_page_with_nothing_frequent_still_draws(tmp_path):
    seen = visit(oclfim.report([["tea"], ["jam"]], min_count=2), tmp_path)
    assert (seen["marks"], seen["status"]) == ([0, 0, 0, 0], "No rule matches")


def test_the_page_refers_to_nothing_outside_itself(shop):
    markup = re.sub(r"(?s)(<script[^>]*>).*?</script>", r"\1", shop.html())
    assert "default-src 'none'" in markup
    assert not re.search(r"\b(src|href)=|url\(|@import", markup)


def test_python_draws_the_same_plots_from_itemsets_and_rules(shop, shop_rules):
    itemsets = oclfim.mine(**SHOP)
    assert reporting.item_frequencies(itemsets).to_json() == shop.plots["items"].to_json()
    assert reporting.itemsets_by_length(itemsets).to_json() == shop.plots["lengths"].to_json()
    assert reporting.rule_scatter(shop_rules).to_json() == shop.plots["scatter"].to_json()
    assert reporting.rule_graph(shop_rules).to_json() == shop.plots["graph"].to_json()


@pytest.mark.parametrize("options", [{}, {"target": "closed"}, {"by": "p_value"}, {"best": 3000}])
def test_of_many_rules_the_best_are_shown_and_all_are_counted(options):
    asked = SHOP | {"min_support": 0.002, "by": "lift"} | options
    report, rules = oclfim.report(**asked, rows=10), oclfim.rules(**asked)
    assert report.summary.rules == len(rules) > len(report.rules)
    assert report.rules.measure(asked["by"])[:2000].tolist() == rules.measure(asked["by"])[:2000].tolist()
    assert f"The best 10 of {len(rules):,} rules" in report.html()


@pytest.mark.parametrize(
    ("baskets", "options", "text"),
    [
        ([["tea"], ["jam"]], {"min_count": 2}, "nothing is frequent"),
        ([["tea"], ["jam"]], {"min_count": 1}, "No rule meets the thresholds"),
        ([[1, 2]], {"min_count": 1, "best": 1}, '"conviction":[null,null]'),
        ([[7, "7", (1, 2)]], {"top_k": 7}, "All 12 rules"),
        ([["tea", "jam"]], {"min_count": 1, "consequent": "oat"}, "no itemset holds"),
    ],
)
def test_small_and_empty_results_make_a_page(baskets, options, text):
    file = io.BytesIO()
    oclfim.report(baskets, **options).save(file)
    assert text.encode() in file.getvalue()


def test_the_command_reports_on_a_store_and_never_writes_over_it(tmp_path, capsys):
    [folder] = built(tmp_path, [["tea", "jam"], ["tea"]], shards=1)
    [shard] = shards_in(folder)
    arguments = ["--store", str(folder), "--min-count", "1", "-o"]
    for command in ("mine", "rules", "report"):
        assert cli.run([command, *arguments, str(shard)]) == 2
        assert "part of a store" in capsys.readouterr().err
    assert cli.run(["report", *arguments, str(tmp_path / "page.html")]) == 0
    assert "2 rules from 3 itemsets" in capsys.readouterr().err
    assert "<h1>Itemsets and rules in disk0</h1>" in (tmp_path / "page.html").read_text("utf-8")
