"""Dates as people write them. Only 01/02/2027 leaves doubt, until a later date such as 13/02/2027 removes it."""

import contextlib
import datetime
import re

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
ORDERS = frozenset(("dmy", "mdy"))
# What follows the day in a timestamp, in Arrow's syntax, which is Python's too.
TIME = r"(?:,? +|T)[0-9]{1,2}:[0-9]{2}.*$"
FORMS = (
    r"(?P<y>\d{4})[-/.](?P<m>\d\d?|[a-z]{3,9})[-/.](?P<d>\d\d?)",
    r"(?P<y>\d{4})(?P<m>\d\d)(?P<d>\d\d)",
    r"(?P<d>\d\d?)(?:st|nd|rd|th)?[-/. ]*(?P<m>[a-z]{3,9})[-/., ]*(?P<y>\d\d(?:\d\d)?)",
    r"(?P<m>[a-z]{3,9})\.? (?P<d>\d\d?)(?:st|nd|rd|th)?,? (?P<y>\d{4})",
)
EITHER_FIRST = r"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d\d(?:\d\d)?)"
WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "
PIVOT = 69  # a year of two digits below this is in the 2000s, as POSIX has it


def readings(text: str) -> dict[str, datetime.date]:
    """The day that a text without its time means, in each order of day and month in which it means one."""
    text = re.sub(WEEKDAY, "", text.lower())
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
    return day.isoformat()[: {"day": 10, "month": 7, "year": 4}[period]]
