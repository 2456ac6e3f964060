"""Orders from an imaginary grocery shop, as a long CSV table, with associations planted for a miner to find."""

from collections.abc import Iterator

import numpy as np

from tools.generator.tables import random_state

# Most popular first.
PRODUCTS = (
    "milk", "bread", "bananas", "eggs", "coffee", "apples", "pasta", "cheese", "chicken", "yogurt",
    "beer", "potatoes", "onions", "cereal", "rice", "tortilla chips", "tea", "chocolate", "carrots", "flour",
    "orange juice", "butter", "tomato sauce", "red wine", "salmon", "sugar", "ice cream", "gin", "olive oil", "lemons",
    "jam", "spinach", "parmesan", "honey", "salsa", "avocados", "tonic water", "limes", "basil", "baking powder",
)  # fmt: skip

# An order that holds everything on the left gains the product on the right, with this chance.
ASSOCIATIONS = (
    (("bread",), "butter", 0.45),
    (("bread", "butter"), "jam", 0.5),
    (("cereal",), "milk", 0.75),
    (("pasta",), "tomato sauce", 0.7),
    (("pasta", "tomato sauce"), "parmesan", 0.6),
    (("tortilla chips",), "salsa", 0.65),
    (("gin",), "tonic water", 0.85),
    (("gin", "tonic water"), "limes", 0.6),
    (("flour",), "sugar", 0.55),
    (("flour", "sugar"), "baking powder", 0.6),
)
BATCH = 10_000  # orders drawn at a time


def orders(count: int, seed: int) -> Iterator[bytes]:
    """Yield the table's text. No order is empty."""
    random = random_state(seed)
    popularity = 1.2 / (np.arange(len(PRODUCTS)) + 4)
    yield b"Order,Product\n"
    done = 0
    while done < count:
        bought = random.random((BATCH, len(PRODUCTS))) < popularity
        for causes, effect, chance in ASSOCIATIONS:
            prompted = bought[:, [PRODUCTS.index(cause) for cause in causes]].all(axis=1)
            bought[:, PRODUCTS.index(effect)] |= prompted & (random.random(BATCH) < chance)
        bought = bought[bought.any(axis=1)][: count - done]
        lines = (f"{done + order + 1},{PRODUCTS[product]}\n" for order, product in np.argwhere(bought).tolist())
        yield "".join(lines).encode()
        done += len(bought)
