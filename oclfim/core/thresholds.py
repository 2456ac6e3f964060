"""Thresholds, and their exact meaning in whole numbers."""

import math
import numbers
import re
from decimal import Decimal
from fractions import Fraction
from typing import Any

from oclfim.core.errors import UsageError
from oclfim.core.options import flag, option, settle, whole_number
from oclfim.core.records import record

# The exponent is short because Fraction works out the whole power of ten.
_NUMBER = re.compile(r"[+-]?(\d+/\d+|(\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?)", re.IGNORECASE)


def ratio(name: str, value: Any) -> Fraction | float:
    """Read `0.01`, `1%` or `1/3` exactly. A Python float stays a float, and is compared as one."""
    try:
        if isinstance(value, str | Decimal):
            text = str(value).strip()
            digits = text.removesuffix("%").strip()
            if _NUMBER.fullmatch(digits):
                return Fraction(digits) / (100 if text.endswith("%") else 1)
        elif isinstance(value, numbers.Rational) and not isinstance(value, bool):
            return Fraction(int(value.numerator), int(value.denominator))
        elif isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value):
            return float(str(value))  # through text, so that a float32 0.28 means 0.28
    except (ValueError, ZeroDivisionError):
        pass
    raise UsageError(f"{flag(name)} must be a number such as 0.01 or 1%, and not {value!r}.")


def least_count(share: Fraction | float, whole: int) -> int:
    """The least count whose share of `whole` reaches `share`. A float is compared with the rounded quotient."""
    if isinstance(share, Fraction):
        return math.ceil(share * whole)
    midpoint = (Fraction(math.nextafter(share, -math.inf)) + Fraction(share)) / 2
    count = math.ceil(midpoint * whole)
    return count if count / whole >= share else count + 1


@record
class Threshold:
    """How often an itemset must occur."""

    min_support: Any = option(None, "a share of the transactions, such as 0.01 or 1%", metavar="SHARE")
    min_count: int | None = option(None, "the same, as a number of transactions", metavar="N")

    def __post_init__(self) -> None:
        if self.min_support is not None and self.min_count is not None:
            raise UsageError("pass --min-support or --min-count, and not both.")
        if self.min_count is not None:
            settle(self, min_count=whole_number("min_count", self.min_count))
        if self.min_support is not None:
            settle(self, min_support=_support(self.min_support))

    @property
    def given(self) -> bool:
        return self.min_support is not None or self.min_count is not None

    def count_for(self, transactions: int) -> int:
        """The least count that is frequent among so many transactions; 1 if there is no threshold."""
        if self.min_support is None:
            return self.min_count or 1
        return max(1, least_count(self.min_support, transactions))


def _support(value: Any) -> Fraction | float:
    share = ratio("min_support", value)
    text = str(value).strip()
    if share <= 0:
        raise UsageError(f"--min-support must be above 0, and not {text}. For all that occurs, pass --min-count 1.")
    if text == "1":
        raise UsageError("--min-support 1 is ambiguous. Pass 1% or 100%, or --min-count 1.")
    if share > 1:
        percent = f"{text}% for a percentage, or " if share <= 100 and not text.endswith("%") else ""
        count = text if text.isdigit() else "N"
        raise UsageError(
            f"--min-support {text} is more than all of the transactions. "
            f"Pass {percent}--min-count {count} for a number of transactions."
        )
    return share
