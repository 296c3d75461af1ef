"""The day, month or year that a query names."""

import re
from dataclasses import dataclass
from datetime import date, timedelta

from convotree.store.tags import day_tags

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_DAY = r"[0-3]?\d(?:st|nd|rd|th)?"
_YEAR = r"(?:19|20)\d\d"
_MONTH = "|".join(_MONTHS)
_FORMS = [
    re.compile(form, re.IGNORECASE | re.ASCII)
    for form in (
        rf"\b(?P<year>{_YEAR})-(?P<month>[01]\d)-(?P<day>[0-3]\d)\b",
        rf"\b(?P<day>{_DAY}) (?:of )?(?P<month>{_MONTH})\b(?:,? ?(?P<year>{_YEAR})\b)?",
        rf"\b(?P<month>{_MONTH}) (?P<day>{_DAY})\b(?:,? ?(?P<year>{_YEAR})\b)?",
        rf"\b(?P<month>{_MONTH})(?: of|,)? (?P<year>{_YEAR})\b",
        # Without a number beside it, "may" or "march" needs a preposition to be a month.
        rf"\b(?:in|of|during|since|last|this|early|late|mid)[ -](?P<month>{_MONTH})\b",
        rf"\b(?:in|of|during|since|summer|winter|spring|fall|autumn) (?P<year>{_YEAR})\b",
    )
]
_TOLD_WITHIN = timedelta(days=7)
"""People speak of a thing for some days after it happened."""


@dataclass(frozen=True, slots=True)
class Period:
    """A part that is None matches any."""

    year: int | None
    month: int | None
    day: int | None

    def closeness(self, day: date) -> float:
        """1 inside the period, and less in the days that follow it."""
        for year in [self.year] if self.year else [day.year, day.year - 1]:
            if span := self._span(year):
                first, last = span
                if first <= day <= last:
                    return 1
                if last < day <= last + _TOLD_WITHIN:
                    return 0.5
        return 0

    def tags(self) -> list[str]:
        """Those of `day_tags` that a close day can have. A whole year is too wide to help."""
        span = self._span(self.year or 2000)
        if not (span and self.month):
            return []
        first, last = span
        days = (first + timedelta(n) for n in range((last + _TOLD_WITHIN - first).days + 1))
        return [day_tags(day)[self.year is None] for day in days]

    def _span(self, year: int) -> tuple[date, date] | None:
        try:
            first = date(year, self.month or 1, self.day or 1)
            if self.day:
                return first, first
            following = first + timedelta(31 if self.month else 366)
            return first, min(following.replace(day=1), date(9999, 1, 1)) - timedelta(1)
        except ValueError, OverflowError:
            return None


def split_period(text: str) -> tuple[Period | None, str]:
    """The first period that the text names, and the text without it."""
    for form in _FORMS:
        if found := form.search(text):
            year, month, day = (found.groupdict().get(part) for part in ("year", "month", "day"))
            period = Period(_number(year), _number(month), _number(day))
            return period, text[: found.start()] + text[found.end() :]
    return None, text


def _number(part: str | None) -> int | None:
    if part and part.lower() in _MONTHS:
        return _MONTHS.index(part.lower()) + 1
    return int(part.lower().rstrip("stndrh")) if part else None
