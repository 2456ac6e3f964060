"""The report's page, used in a real browser as a shop's manager would use it."""

import itertools

import openpyxl
import pyarrow as pa
import pytest
from python_calamine import load_workbook

import oclfim
from tests.reporting.test_report import SHOP

AWKWARD = [
    "</script><script>hacked=1</script>",
    "<img src=x onerror=hacked=1>",
    "<!-- $x &amp; ${y}",
    "=1+1",
    "2024-01-01",
    "007",
    "thé, vert 🍵",
    "_x0041_ \x01",
]
ROWS = """rows => rows.map(row => [...row.cells].map((cell, at) =>
  at < 2 ? [...cell.querySelectorAll(".item")].map(item => item.textContent) : cell.textContent))"""
BOXES = "nodes => nodes.map(node => node.getBoundingClientRect().toJSON())"


@pytest.fixture(scope="module")
def shop():
    return oclfim.report(**SHOP, min_confidence=0.3).html()


@pytest.fixture(scope="module")
def simplest_first():
    rules = oclfim.rules(**SHOP, min_confidence=0.3, by="lift")
    return sorted(rules, key=lambda rule: len(rule.antecedent + rule.consequent))


def rows(page):
    return page.eval_on_selector_all("tbody tr", ROWS)


def sides(rules):
    return [(tuple(rule[0]), tuple(rule[1])) for rule in rules]


def pick(page, text, side="left"):
    page.fill(f"#{side}-input", text)
    page.keyboard.press("Enter")


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def downloaded(page, folder):
    with page.expect_download() as download:
        page.click("#download")
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def test_what_to_offer_with_an_item_is_on_the_first_screen_and_the_rest_follows(visit, shop, simplest_first, tmp_path):
    page = visit(shop)
    assert sides(rows(page)) == sides(simplest_first[:25])
    assert all(texts(page, "th small")) and "∞ is no miss" in page.inner_text("th:has-text('Conviction')")
    pick(page, "pasta")
    with_pasta = [rule for rule in simplest_first if "pasta" in rule.antecedent]
    assert (
        "offer tomato sauce 280 of the 379 baskets with pasta had tomato sauce too: 73.9%"
        in texts(page, "#answers li")[0]
    )
    assert sides(rows(page)) == sides(with_pasta[:25])
    assert page.locator("tbody tr").first.bounding_box()["y"] < 760
    assert (
        page.inner_text("#caption")
        == f"{len(with_pasta)} rules with pasta on the left. Simplest first, then best by lift."
    )

    items = {label for rule in with_pasta for label in rule.antecedent + rule.consequent}
    assert set(texts(page, "#items .name")) == items >= set(texts(page, "#graph .name"))
    assert f"The {len(with_pasta)} rules" in page.inner_text("#scatter p")
    itemsets = {frozenset(rule.antecedent + rule.consequent) for rule in with_pasta}
    assert sum(map(int, texts(page, "#lengths .number"))) == len(itemsets)

    _, *saved = openpyxl.load_workbook(downloaded(page, tmp_path)).active.values
    assert len(saved) > 25
    assert [row[:3] for row in saved] == [
        (", ".join(left), ", ".join(right), count) for left, right, count, *_ in with_pasta
    ]
    assert [row[5] for row in saved] == pytest.approx([rule.lift for rule in with_pasta])


def test_whole_items_are_picked_from_a_list_one_or_several(visit):
    baskets = (
        [["hamburger", "buns"]] * 5 + [["ham", "79", "eggs"]] * 3 + [["ham", "cheese"], ["3790", "buns"], ["salt"]]
    )
    page = visit(oclfim.report(baskets, min_count=1, max_consequent=1).html())
    page.fill("#left-input", "HAM")
    assert texts(page, "[role=option] span") == ["ham", "hamburger"]
    page.click("[role=option] >> nth=0")
    assert all("ham" in left for left, _ in sides(rows(page))) and len(rows(page)) == 5
    pick(page, "79")
    assert sides(rows(page)) == [(("79", "ham"), ("eggs",))]
    assert texts(page, "#answers b .item") == ["eggs", "cheese"]
    pick(page, "buns", "right")
    assert page.inner_text("#caption").startswith(
        "No rule of this report has ham and 79 on the left and buns on the right"
    )
    pick(page, "salt")
    assert page.inner_text("#caption").startswith("salt is in 1 basket, but no rule that meets")
    page.fill("#left-input", "caviar")
    assert "No such item was mined" in page.inner_text("#left-list")


def test_every_items_best_rules_are_there_and_the_page_says_what_it_lacks(visit):
    asked = SHOP | {"min_support": 0.002, "max_consequent": 1}
    report, rules = oclfim.report(**asked, rows=5), list(oclfim.rules(**asked, by="lift"))
    page, kept = visit(report.html()), set(report.rules)
    assert f"holds {len(kept):,} of the {len(rules):,} rules" in page.inner_text("#partial")
    pick(page, "milk")
    assert sides(rows(page))[:10] == sides(rule for rule in rules if rule.antecedent == ("milk",))[:10]
    assert f"of the {sum('milk' in rule.antecedent for rule in rules):,} rules with milk" in page.inner_text("#partial")
    page.click("[aria-label='Remove milk']")

    pairs = {(label, rule.consequent) for rule in kept for label in rule.antecedent}
    left, (right,) = min(
        (one, rule.consequent) for rule in rules for one in rule.antecedent if (one, rule.consequent) not in pairs
    )
    pick(page, left)
    pick(page, right, "right")
    assert page.inner_text("#caption").startswith("No rule in this page has")
    assert "Others may match too" in page.inner_text("#partial")


def test_labels_stay_text_in_the_page_and_in_the_workbook(visit, tmp_path):
    page = visit(oclfim.report([[label, "tea"] for label in AWKWARD], min_count=1, title=AWKWARD[0]).html())
    assert page.inner_text("h1") == AWKWARD[0]
    assert set(texts(page, "#items .name")) == set(texts(page, "#graph .name")) == {*AWKWARD, "tea"}
    pick(page, "tea", "right")
    assert {left[0] for left, _ in sides(rows(page))} == set(AWKWARD)
    path = downloaded(page, tmp_path)
    _, *saved = load_workbook(path).get_sheet_by_index(0).to_python()
    assert {row[0] for row in saved} == set(AWKWARD)
    assert {cell.data_type for cell in openpyxl.load_workbook(path).active["A"]} == {"s"}
    pick(page, "<img")
    page.reload()
    assert sides(rows(page)) == [((AWKWARD[1],), ("tea",))]
    assert page.evaluate("[window.hacked ?? 0, document.images.length]") == [0, 0]


def test_the_keyboard_does_everything_and_keeps_its_place(visit, shop, simplest_first):
    page = visit(shop)
    focused = lambda: page.evaluate("document.activeElement.id")  # noqa: E731
    page.keyboard.press("Tab")
    assert focused() == "left-input"
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    with_milk = [rule for rule in simplest_first if "milk" in rule.antecedent]
    assert sides(rows(page)) == sides(with_milk[:25])
    for _ in range(20):
        if focused() != "next":
            page.keyboard.press("Tab")
    for _ in range(len(with_milk) // 25 + 1):
        page.keyboard.press("Enter")
    assert (focused(), sides(rows(page))[-1]) == ("next", sides(with_milk)[-1])
    page.focus("[aria-label='Remove milk']")
    page.keyboard.press("Enter")
    assert (focused(), sides(rows(page))) == ("left-input", sides(simplest_first[:25]))


def test_the_caption_follows_sorting_and_limits_and_back_restores_them(visit, shop, simplest_first, tmp_path):
    page = visit(shop)
    pick(page, "gin")
    page.fill("#confidence", "75")
    page.click("th button:has-text('Baskets')")
    counts = sorted(
        (rule.count for rule in simplest_first if "gin" in rule[0] and rule.confidence >= 0.75), reverse=True
    )
    caption = f"{len(counts)} rules with gin on the left and confidence at least 75%. Sorted by baskets, highest first."
    assert (page.inner_text("#caption"), [int(row[2]) for row in rows(page)]) == (caption, counts)
    (elsewhere := tmp_path / "elsewhere.html").write_text("<p>elsewhere")
    page.goto(elsewhere.as_uri())
    page.go_back()
    assert (page.inner_text("#caption"), [int(row[2]) for row in rows(page)]) == (caption, counts)
    assert (page.input_value("#confidence"), texts(page, "#left button")) == ("75", ["gin"])


def test_a_limit_keeps_the_rows_that_show_it_and_names_the_highest_value(visit):
    page = visit(oclfim.report([["tea", "jam"]] * 50 + [["oat"]] * 1049, min_count=1).html())  # a lift of 21.98
    page.fill("#lift", "22")
    assert [row[5] for row in rows(page)] == ["22.0", "22.0"]
    page.fill("#lift", "22.1")
    assert (
        page.inner_text("#caption") == "No rule of this report meets your limits. Of 2 rules, the highest lift is 22.0."
    )


def test_a_zoomed_scatter_keeps_its_ticks_and_a_dot_names_all_its_rules(visit, shop):
    page = visit(shop)
    for _ in range(2):
        page.locator("#scatter svg").scroll_into_view_if_needed()
        before, dot = page.locator("#scatter circle").count(), page.locator("#scatter circle").last.bounding_box()
        page.mouse.move(dot["x"] - 30, dot["y"] + 60)
        page.mouse.down()
        page.mouse.move(dot["x"] + 30, dot["y"] - 30)
        page.mouse.up()
        assert page.locator("#scatter circle").count() < before
        assert len(texts(page, "#scatter .across")) >= 2
    page.click("#unzoom")
    assert page.inner_text("#scatter p").startswith("The 268 rules")

    page = visit(oclfim.report([["tea", "jam", "oat"], ["fig"]], min_count=1).html())
    page.hover("#scatter circle")
    assert (page.locator("#scatter circle").count(), page.locator("#scatter .details div").count()) == (1, 12)


def test_a_phone_shows_everything_within_its_width_and_a_swipe_scrolls(visit):
    report = oclfim.report(**SHOP, min_confidence=0.3, measures="all").html().replace("tomato sauce", "tomato" * 20)
    page = visit(report, 390, has_touch=True, is_mobile=True)
    page.tap("#left-input")
    page.tap("[role=option]:has-text('pasta')")
    page.tap("#graph circle >> nth=0")
    assert "pasta" in page.inner_text("#graph .details")
    boxes = page.eval_on_selector_all("td, th, input, button, svg, .item, .name, .details div", BOXES)
    assert min(box["left"] for box in boxes) >= 0 and max(box["right"] for box in boxes) <= 390
    names = page.eval_on_selector_all("#graph .columns > div:first-child .name", BOXES)
    ticks = page.eval_on_selector_all("#scatter .across", BOXES)
    assert all(one["bottom"] <= other["top"] for one, other in itertools.pairwise(names))
    assert len(ticks) >= 2 and all(one["right"] < other["left"] for one, other in itertools.pairwise(ticks))

    page.locator("#scatter svg").scroll_into_view_if_needed()
    box, before = page.locator("#scatter svg").bounding_box(), page.evaluate("scrollY")
    touch = page.context.new_cdp_session(page)
    for kind, down in (("touchStart", 250), ("touchMove", 200), ("touchMove", 100)):
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": 200, "y": box["y"] + down}]})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    assert page.evaluate("scrollY") > before
    assert page.get_attribute("#unzoom", "aria-disabled") == "true"


def test_with_no_rules_the_advice_comes_first_and_no_plot_is_empty(visit):
    page = visit(oclfim.report([["tea", "jam"]] * 3 + [["tea"], ["jam"]], min_count=2, min_confidence=0.9).html())
    advice = page.locator(".note").first
    assert "--min-confidence 0.75" in advice.inner_text() and advice.bounding_box()["y"] < 150
    assert texts(page, "section:visible h2") == ["Item frequencies", "Itemsets by length"]
    page = visit(oclfim.report([["tea", "jam"], ["oat"]], min_count=2).html())
    assert "--min-count 1" in page.inner_text("#notes") and not texts(page, "section:visible")


def test_each_group_has_its_own_answer_and_the_question_outlasts_a_change_of_group(visit, tmp_path):
    baskets = [["tea", "jam"], ["tea", "jam"], ["tea", "gin"], ["tea", "gin"], ["tea", "oat"], ["fig", "oat"]]
    table = pa.table({"shop": ["007", "007", "<b>", "<b>", "<b>", "empty"], "items": baskets})
    report = oclfim.report(table, item_column="items", group_by="shop", min_count=2)
    assert {name: own.summary.rules for name, own in report.items()} == {"007": 2, "<b>": 2, "empty": 0}
    page = visit(report.html())
    pick(page, "tea")
    assert rows(page)[0][:5] == [["tea"], ["jam"], "2", "100%", "100%"]
    page.select_option("#group", "<b> (2 rules)")
    page.reload()
    assert [row[:5] for row in rows(page)] == [[["tea"], ["gin"], "2", "66.7%", "66.7%"]]
    saved = [row[:3] for row in openpyxl.load_workbook(downloaded(page, tmp_path)).active.values]
    assert saved == [("Group", "If a basket has", "Offer"), ("<b>", "tea", "gin")]
    page.select_option("#group", "empty (0 rules)")
    assert "No rule meets" in page.inner_text("#notes") and "tea is not among" in page.inner_text("#notes")
