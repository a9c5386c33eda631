"""Values that JSON lacks, such as dates, bytes and pandas' intervals, as plain fields, and back."""

import datetime
from typing import Any

# Subclasses come first.
_TIMES: dict[str, Any] = {"datetime": datetime.datetime, "date": datetime.date, "time": datetime.time}


def fields_of_value(value: Any) -> list[Any] | None:
    """Its kind and what it is made from, or None for any other value."""
    if hasattr(value, "closed_left"):
        return ["interval", value.left, value.right, value.closed]
    if hasattr(value, "to_pydatetime"):
        return ["timestamp", value.isoformat()]
    if isinstance(value, datetime.timedelta) and not getattr(value, "nanoseconds", 0):
        return ["duration", value.days, value.seconds, value.microseconds]
    if isinstance(value, bytes):
        return ["bytes", value.hex()]
    return next(([name, value.isoformat()] for name, kind in _TIMES.items() if isinstance(value, kind)), None)


def value_from(kind: str, *fields: Any) -> Any:
    if kind in _TIMES:
        return _TIMES[kind].fromisoformat(*fields)
    if kind == "duration":
        return datetime.timedelta(*fields)
    if kind == "bytes":
        return bytes.fromhex(*fields)
    import pandas as pd

    return {"interval": pd.Interval, "timestamp": pd.Timestamp}[kind](*fields)
