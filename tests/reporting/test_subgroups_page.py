"""The page of `oclfim subgroups`, in a browser."""

import pytest

import oclfim

LABEL = '<img src=x onerror="alert(1)">'
BASKETS = [[LABEL]] * 100 + [["calm"]] * 100 + [["usual"]] * 400
OUTCOMES = [1] * 90 + [0] * 10 + [1] * 10 + [0] * 90 + [0, 1] * 200


@pytest.mark.parametrize("width", [1280, 360])
def test_each_subgroup_shows_its_rate_and_interval_beside_the_overall_rate(visit, tmp_path, width):
    oclfim.subgroups(BASKETS, outcome=OUTCOMES, direction="both", output=tmp_path / "out.html")
    page = visit((tmp_path / "out.html").read_bytes(), width)
    assert page.locator(".item").all_inner_texts() == [LABEL, "calm"]
    high, low = page.locator("tbody tr").all()
    assert high.locator("[data-name=Rate]").inner_text().split("\n") == ["90.0%", "82.6% to 94.5%"]
    for row, side in ((high, 1), (low, -1)):
        line, interval, level = (row.locator(f".{name}").bounding_box() for name in ("overall", "interval", "level"))
        assert interval["x"] < level["x"] + level["width"] / 2 < interval["x"] + interval["width"]
        assert side * (interval["x"] - line["x"]) > 0
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_page_with_no_subgroups_says_so(visit, tmp_path):
    oclfim.subgroups(BASKETS, outcome=[2.5, 7] * 300).save(tmp_path / "out.html")
    assert "No subgroup has a significantly higher mean" in visit((tmp_path / "out.html").read_bytes()).inner_text(
        "body"
    )
