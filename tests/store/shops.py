"""Random sales in several shops, as the tests of groups use them."""

import random
from typing import NamedTuple

import pandas as pd

from tests.oracle import make_baskets

LONG = {"id_column": "receipt", "item_column": "item"}


class Sale(NamedTuple):
    shop: str
    basket: list[str]
    weight: int


def make_sales(seed, shops, weighted=False, most=120):
    """Shops of very different sizes, whose ranges of items overlap in part. Their sales are mixed."""
    rng, sales = random.Random(seed), []
    for shop in shops:
        first = rng.choice([0, 0, 3, 40])
        for basket in make_baskets(rng.randrange(1 << 30), rng.choice([1, 2, 9, 30, 64, most]), 9, longest=5):
            weight = rng.choice([1, 1, 2, 5, 1 << 33]) if weighted else 1
            sales.append(Sale(shop, [f"i{first + item}" for item in basket or [0]], weight))
    if rng.random() < 0.7:
        rng.shuffle(sales)
    return sales


def as_frame(sales):
    rows = [(number, sale.shop, item, sale.weight) for number, sale in enumerate(sales) for item in sale.basket]
    return pd.DataFrame(rows, columns=["receipt", "shop", "item", "weight"])


def reading(sales):
    """The keywords that read `as_frame(sales)`."""
    return LONG | ({"weight_column": "weight"} if any(sale.weight != 1 for sale in sales) else {})


def by_shop(sales):
    """Each shop's baskets and weights."""
    shops = {}
    for shop, basket, weight in sales:
        baskets, weights = shops.setdefault(shop, ([], []))
        baskets.append(basket)
        weights.append(weight)
    return shops
