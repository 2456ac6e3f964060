"""Dates as people write them. Only 01/02/2027 leaves doubt, until a later date such as 13/02/2027 removes it."""

import contextlib
import datetime
import functools
import re
from collections.abc import Callable, Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oclfim.core.arrays import Vector
from oclfim.core.errors import InputError
from oclfim.read.cells.columns import Column, as_text, distinct, strings_of, to_numpy, value_placer

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
ORDERS = frozenset(("dmy", "mdy"))
# What follows the day in a timestamp, and its parts. These mean the same to Python and to Arrow.
TIME = r"(?:,? +|T)[0-9]{1,2}:[0-9]{2}.*$"
CLOCK = r"(?i)[ T](?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2}(?:\.[0-9]+)?))? ?(?P<half>[ap]?)"
ZONE = r":[0-9]{2}(?:\.[0-9]+)? ?(?P<zone>Z|UTC|GMT|[+-][0-9]{2}(?::?[0-9]{2})?)$"
FORMS = (
    r"(?P<y>\d{4})[-/.](?P<m>\d\d?|[a-z]{3,9})[-/.](?P<d>\d\d?)",
    r"(?P<y>\d{4})(?P<m>\d\d)(?P<d>\d\d)",
    r"(?P<d>\d\d?)(?:st|nd|rd|th)?[-/. ]*(?P<m>[a-z]{3,9})[-/., ]*(?P<y>\d\d(?:\d\d)?)",
    r"(?P<m>[a-z]{3,9})\.? (?P<d>\d\d?)(?:st|nd|rd|th)?,? (?P<y>\d{4})",
)
EITHER_FIRST = r"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d\d(?:\d\d)?)"
WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "
PIVOT = 69  # a year of two digits below this is in the 2000s, as POSIX has it
MOSTLY = 0.9  # the share of its distinct values that must be dates, for a column to hold times
ISO_DAY, ISO_MINUTE = len("2027-01-31"), len("2027-01-31 08:00")


def readings(text: str) -> dict[str, datetime.date]:
    """The day that a text means, in each order of day and month in which it means one."""
    text = re.sub(WEEKDAY, "", re.sub(TIME, "", text).lower())
    parts = {}
    if found := re.fullmatch(EITHER_FIRST, text):
        parts = {"dmy": found.group(3, 2, 1), "mdy": found.group(3, 1, 2)}
    elif found := next(filter(None, (re.fullmatch(form, text) for form in FORMS)), None):
        parts = dict.fromkeys(ORDERS, found.group("y", "m", "d"))
    days = {}
    for order, (year, month, day) in parts.items():
        century = 0 if len(year) == 4 else 2000 if int(year) < PIVOT else 1900
        with contextlib.suppress(ValueError):
            number = int(month) if month.isdigit() else MONTHS.index(month[:3]) + 1
            days[order] = datetime.date(century + int(year), number, int(day))
    return days


def period_name(day: datetime.date, period: str) -> str:
    """As ISO 8601 writes it."""
    if period == "week":
        year, week, _ = day.isocalendar()
        return f"{year:04}-W{week:02}"
    return day.isoformat()[: {"day": ISO_DAY, "month": 7, "year": 4}[period]]


def has_zone(text: str) -> bool:
    return bool(re.search(ZONE, text))


def zone_offsets(texts: pa.Array) -> Vector:
    """The seconds by which each time is ahead of UTC. One without a zone is taken to be in UTC."""
    indices, zones = distinct(as_text(pc.struct_field(pc.extract_regex(texts, ZONE), "zone")))
    clocks = [(zone[:1], re.sub(r"\D", "", zone).ljust(4, "0")) for zone in zones.to_pylist()]
    seconds = [(-60 if sign == "-" else 60) * (60 * int(clock[:2]) + int(clock[2:])) for sign, clock in clocks]
    return np.array(seconds, np.int64)[indices]


def arrow_times(column: Column, in_utc: bool = False) -> pa.Array | None:
    """A column of Arrow's dates or timestamps, or None for any other. Unless `in_utc`, as a clock there showed them."""
    if not isinstance(column, pa.Array) or not (pa.types.is_timestamp(column.type) or pa.types.is_date(column.type)):
        return None
    return pc.local_timestamp(column) if getattr(column.type, "tz", None) and not in_utc else column


def distinct_days(column: Column) -> tuple[Vector, list[str]]:
    """For each cell an index, and the texts without their times, of which there are few."""
    if (times := arrow_times(column)) is not None:
        indices, days = distinct(pc.floor_temporal(times, unit="day").cast(pa.date32(), safe=False))
        return indices, as_text(days).to_pylist()
    texts = as_text(column)
    indices, values = distinct(pc.utf8_slice_codeunits(texts, 0, ISO_MINUTE))  # far fewer, where they tell the day
    if not to_numpy(pc.match_substring_regex(values, rf"^(?:\d{{4}}-\d\d-\d\d(?:{TIME})?)?$")).all():
        indices, values = distinct(texts)
    shorter, days = distinct(pc.replace_substring_regex(values, TIME, ""))
    return shorter[indices], days.to_pylist()


class DayOrder:
    """Whether one column's dates have the day or the month first. Each date that is met may rule one order out."""

    def __init__(self, stated: str | None) -> None:
        self._orders = {stated} if stated else set(ORDERS)
        self._doubt = ""  # the first date that depends on the order, and its place

    @property
    def is_settled(self) -> bool:
        return not self._doubt or len(self._orders) == 1

    def meet(self, text: str, place: Callable[[], str]) -> dict[str, datetime.date]:
        """The text's `readings`, of which there are none if it is no date."""
        days = readings(text)
        if days and not self._orders.intersection(days):
            raise InputError(
                f"{place()}: {text!r} is no date in the order {min(self._orders)}, which this column is read in. "
                "Write its dates alike, or name their order with --date-order."
            )
        self._orders.intersection_update(days or ORDERS)
        if not self._doubt and len(set(days.values())) > 1:
            self._doubt = f"{place()}: the date {text!r}"
        return days

    def chosen(self) -> str:
        if not self.is_settled:
            raise InputError(
                f"{self._doubt} may have its day or its month first, and no other date settles it. "
                "Pass --date-order dmy or --date-order mdy."
            )
        return min(self._orders)


def order_of_times(values: Collection[str], stated: str | None) -> DayOrder | None:
    """The order of day and month, if a column's first values leave no doubt of it, or that they are dates."""
    order = DayOrder(stated)
    likely = [
        text for text in values if re.search(r"^\d{4}[-/.].+[-/.]|\D\d{4}$|\d:\d\d", text)
    ]  # unlike version 4.1.10
    with contextlib.suppress(InputError):
        if sum(bool(order.meet(text, str)) for text in likely) > MOSTLY * len(values) and order.is_settled:
            return order
    return None


def timestamps(texts: pa.Array, order: DayOrder, place: Callable[[int], str], in_utc: bool) -> Vector:
    """Texts as datetime64, with NaT for those that are no dates. Unless `in_utc`, their zones are not read."""
    for zone in ("UTC", None) if in_utc else (None,):
        with contextlib.suppress(pa.ArrowInvalid):
            texts[:1].cast(pa.timestamp("us", zone))  # a cast that fails is slow on many cells
            return to_numpy(texts.cast(pa.timestamp("us", zone)).view(pa.int64())).view("M8[us]")
    indices, days = distinct_days(texts)
    met = [order.meet(text, functools.partial(value_placer(indices, place), at)) for at, text in enumerate(days)]
    midnights = np.array([own.get(order.chosen()) for own in met], "M8[us]")[indices]
    clock, zero = pc.extract_regex(texts, CLOCK), strings_of(["0"])[0]

    def part(name: str) -> pa.Array:
        return pc.utf8_lpad(pc.coalesce(pc.struct_field(clock, name), zero), 1, "0")

    hour, minute, second = (to_numpy(part(name).cast(pa.float64())) for name in ("hour", "minute", "second"))
    is_am, is_pm = (to_numpy(pc.match_substring(part("half"), half, ignore_case=True)) for half in "ap")
    seconds = (np.where(is_am | is_pm, hour % 12 + 12 * is_pm, hour) * 60 + minute) * 60 + second
    seconds -= zone_offsets(texts) if in_utc else 0
    return midnights + np.round(seconds * 1e6).astype("m8[us]")
