"""Dates as text that has only one reading: the year comes first, or the month has a name. 01/02/2024 has two."""

import datetime
import re
from collections.abc import Sequence
from typing import Any

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH_NUMBERS = {spelling: number for number, name in enumerate(_MONTHS, 1) for spelling in (name, name[:3])}
_MONTH_NUMBERS["sept"] = 9
_YEAR, _DAY, _NAME = r"(?P<year>\d{4})", r"(?P<day>\d\d?)", rf"(?P<month>{'|'.join(_MONTH_NUMBERS)})\.?"
_TIME = (
    r"(?:(?:T|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.(?P<fraction>\d{1,6}0*))?)?"
    r"(?: ?(?P<half>[AP]M))?(?: ?(?P<zone>Z|UTC|[+-]\d\d(?::?\d\d)?))?)?"
)
_FORMS = [
    re.compile(rf"\s*{date}{_TIME}\s*", re.IGNORECASE | re.ASCII)
    for date in (
        rf"{_YEAR}[-/](?P<month>\d\d?)[-/]{_DAY}",
        rf"{_YEAR}\.(?P<month>\d\d)\.(?P<day>\d\d)",  # with single digits it could be a version
        rf"{_DAY}\.?[-/ ]?{_NAME},?[-/ ]?{_YEAR}",
        rf"{_NAME}[-/ ]{_DAY},?[-/ ]{_YEAR}",
        rf"{_YEAR}[-/ ]{_NAME}[-/ ]{_DAY}",
    )
]


class NotDatesError(ValueError):
    """Its message says which cell is not."""


def parsed_dates(texts: Sequence[Any]) -> list[datetime.datetime]:
    dates = list(map(_parsed, texts))
    by_zone = {date.tzinfo is not None: text for date, text in zip(dates, texts)}
    if len(by_zone) > 1:
        raise NotDatesError(f"{by_zone[True]!r} has a time zone, and {by_zone[False]!r} has none")
    return dates


def _match(text: Any) -> re.Match[str]:
    for form in _FORMS if isinstance(text, str) else ():
        if match := form.fullmatch(text):
            return match
    raise NotDatesError(f"{text!r} is no date with only one reading")


def _parsed(text: Any) -> datetime.datetime:
    parts = _match(text).groupdict("")
    month, hour = _MONTH_NUMBERS.get(parts["month"].lower(), parts["month"]), int(parts["hour"] or 0)
    if parts["half"] and hour <= 12:
        hour = hour % 12 + 12 * (parts["half"].upper() == "PM")
    time = f"{hour:02}:{parts['minute']:0>2}:{parts['second']:0>2}.{parts['fraction'] or 0}"
    zone = "Z" if parts["zone"].isalpha() else parts["zone"]
    try:
        return datetime.datetime.fromisoformat(f"{parts['year']}-{month:0>2}-{parts['day']:0>2}T{time}{zone}")
    except ValueError as error:
        raise NotDatesError(f"{text!r} is no date: {error}") from None


def written_like(example: str, times: Sequence[datetime.datetime]) -> list[str]:
    """The times, which are in UTC if the example has a zone, in its form. What is finer than that is cut off."""
    match, offset = _match(example), _parsed(example).utcoffset() or datetime.timedelta()
    fields = sorted((name for name, text in match.groupdict().items() if text and name != "zone"), key=match.start)
    texts = []
    for time in times:
        text = example
        for name in reversed(fields):
            text = text[: match.start(name)] + _field(name, time + offset, match) + text[match.end(name) :]
        texts.append(text)
    return texts


def _field(name: str, time: datetime.datetime, example: re.Match[str]) -> str:
    like = example[name]
    if name == "fraction":
        return f"{time.microsecond:06}".ljust(len(like), "0")[: len(like)]
    if like.isdigit():
        number = (time.hour - 1) % 12 + 1 if name == "hour" and example["half"] else getattr(time, name)
        return str(number).zfill(len(like))
    word = ("am", "pm")[time.hour >= 12] if name == "half" else _MONTHS[time.month - 1]
    word = word if like.lower() in _MONTHS else word[:3]
    return word.upper() if like.isupper() else word if like.islower() else word.title()


def telling_example(texts: Sequence[str]) -> str:
    """The one that shows most of the column's form: 1 March tells more than 11 May."""

    def detail(text: str) -> tuple[int, ...]:
        parts = _match(text).groupdict("")
        n_unpadded = sum(len(parts[name]) == 1 for name in ("day", "month", "hour"))
        return sum(map(bool, parts.values())), parts["month"].lower() != "may", n_unpadded, len(parts["fraction"])

    return max(texts, key=detail)
