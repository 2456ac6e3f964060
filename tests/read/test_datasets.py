"""The public data sets, read as they are."""

import pytest

import oclfim

GROCERIES = {"id_column": ["Member_number", "Date"], "item_column": "itemDescription", "min_support": 0.01}
RETAIL = {"id_column": "InvoiceNo", "item_column": "StockCode", "min_support": 0.01}


@pytest.mark.parametrize(
    ("name", "options", "figures"),
    [
        ("groceries.csv", {"min_support": 0.001}, ("baskets", 9_835, 169, 13_492)),
        ("groceries.csv", {"min_support": 0.006}, ("baskets", 9_835, 169, 747)),
        ("Market_Basket_Optimisation.csv", {"min_support": 0.01}, ("baskets", 7_501, 119, 257)),
        ("Groceries_dataset.csv", GROCERIES, ("long", 14_963, 167, 69)),
        ("online_retail.csv.gz", RETAIL, ("long", 25_900, 4_070, 1_087)),
        ("agaricus-lepiota.data", {"min_count": 1_625}, ("categorical", 8_124, 119, 53_583)),
        ("supermarket.arff", {"min_count": 694}, ("categorical", 4_627, 124, 2_073)),
        ("foodmartFIM.txt", {"min_count": 5}, ("fimi", 4_141, 1_559, 1_541)),
    ],
)
def test_a_labelled_file_gives_the_published_figures(datasets, name, options, figures):
    summary = oclfim.mine(datasets / name, count=True, **options).summary
    assert (summary.layout, summary.transactions, summary.items, summary.itemsets) == figures


@pytest.mark.parametrize(
    ("name", "transactions", "items"),
    [
        ("chess.dat", 3_196, 75),
        ("mushroom.dat", 8_124, 119),
        ("connect.dat", 67_557, 129),
        ("retail.dat", 88_162, 16_470),
        ("T10I4D100K.dat", 100_000, 870),
        ("BMS-WebView-1.dat", 59_601, 497),
    ],
)
def test_a_fimi_file_has_its_published_size(datasets, name, transactions, items):
    summary = oclfim.mine(datasets / name, min_support="100%", count=True).summary
    assert (summary.layout, summary.transactions, summary.items) == ("fimi", transactions, items)


def test_the_supermarket_has_the_lengths_that_weka_reports(datasets):
    by_length = oclfim.mine(datasets / "supermarket.arff", min_count=694, count=True)
    assert list(by_length.values()) == [44, 380, 910, 633, 105, 1]


def test_results_from_spmf_carry_the_names(datasets):
    found = oclfim.mine(datasets / "contextPasquierWithNames.txt", min_count=4)
    assert list(found) == [(("bread",), 4), (("orange",), 4), (("tomato",), 4), (("bread", "orange"), 4)]


@pytest.mark.parametrize("name", ["Groceries_dataset.csv", "online_retail.csv.gz"])
def test_a_long_table_is_never_mined_as_baskets(datasets, name):
    with pytest.raises(oclfim.InputError, match="--id-column"):
        oclfim.mine(datasets / name, min_support=0.01)
