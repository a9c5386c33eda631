"""Name the columns that look misread. Values are never rewritten."""

import itertools
import re
import sys
import traceback
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.exceptions import DataConversionWarning

_NUMBER = re.compile(r"\s*[-+(]?[$€£]?\s?[-+]?(\d[\d.,' ]*|[.,]\d+)([eE][-+]?\d+)?\s?[%$€£)]?\s*")
_DATE = re.compile(r"\s*(\d{1,4}[-/. ]+(\d{1,2}|[^\W\d]{3,9})|[^\W\d]{3,9}\.? \d{1,2},?)[-/. ]+\d{1,4}([ T]\d.*)?\s*")
_LEVELS_EXAMINED = 2_000
_GAPS_ALLOWED = 10  # times the mean gap between the training dates
_ID_LEVELS_MIN, _ID_ROWS_PER_LEVEL = 20, 2


class DataWarning(UserWarning):
    """A column may not hold what was meant."""


def warn(message: str, category: type[Warning] = DataWarning) -> None:
    """Warn, pointing at the first line outside fastrf."""
    stack = itertools.takewhile(
        lambda f: f[0].f_globals.get("__name__", "").startswith("fastrf."), traceback.walk_stack(sys._getframe())
    )
    warnings.warn(message, category, stacklevel=1 + len(list(stack)))


def _spelling(level: Any) -> str:
    return str(level).strip().casefold()


def warn_if_misread(levels: Sequence[Any], name: object, why_not_dates: str) -> None:
    texts = [level for level in levels[:_LEVELS_EXAMINED] if isinstance(level, str)]
    for pattern, what in (_DATE, "dates"), (_NUMBER, "numbers"):
        others = [text for text in texts if not pattern.fullmatch(text)]
        if len(others) * 2 < len(texts):
            example = next(text for text in texts if pattern.fullmatch(text))
            among = f", and also {others[0]!r}" if others else ""
            among = f", but {why_not_dates}" if what == "dates" else among
            warn(
                f"column {name!r} holds {what} as text, such as {example!r}{among}, so it is used as unordered "
                f"categories. Read it as {what}, or list it in categorical_features."
            )
            return
    _warn_of_twins(texts, f"column {name!r}")


def warn_if_labels_misread(labels: Sequence[Any], n_rows: int) -> None:
    if n_rows > _ID_LEVELS_MIN and len(labels) > n_rows / _ID_ROWS_PER_LEVEL:
        warn(f"y has {len(labels):,} classes in {n_rows:,} rows; is this a job for a regressor?")
    _warn_of_twins([label for label in labels[:_LEVELS_EXAMINED] if isinstance(label, str) and len(label) > 1], "y")


def _warn_of_twins(texts: Sequence[str], subject: str) -> None:
    first_spelling: dict[str, str] = {}
    for text in texts:
        if first_spelling.setdefault(_spelling(text), text) != text:
            warn(f"{subject} has the separate levels {first_spelling[_spelling(text)]!r} and {text!r}.")
            return


def warn_of_ids(n_levels: np.ndarray, name_of: Callable[[int], Any], n_rows: int) -> None:
    for index in np.flatnonzero(n_levels > max(_ID_LEVELS_MIN, n_rows / _ID_ROWS_PER_LEVEL)).tolist():
        warn(
            f"column {name_of(index)!r} has {n_levels[index]:,} levels in {n_rows:,} rows, like an id. Exact splits on "
            'it fit any y and predict nothing. Drop it, or use a forest with categorical_splits="auto".'
        )


def warn_if_column(y: Any) -> None:
    if getattr(y, "shape", ())[1:] == (1,):
        warn("A column-vector y was passed when a 1d array was expected.", DataConversionWarning)


def warn_if_unsplit(names: Sequence[Any]) -> None:
    if len(names) == 1 and (separator := re.search(r"[;\t|,]", str(names[0]))):
        warn(f"the table has the one column {names[0]!r}; was the file read without the separator {separator[0]!r}?")


def warn_of_unseen(unseen: Sequence[Any], levels: Sequence[Any], name: object, are_expected: bool) -> bool:
    """Where new levels are expected, only a respelled known one is worth a warning. Says whether it warned."""
    known = {_spelling(level): level for level in levels[:_LEVELS_EXAMINED]}
    respelled = [
        f"{level!r} (the fit saw {known[_spelling(level)]!r})" for level in unseen if _spelling(level) in known
    ]
    if are_expected and not respelled:
        return False
    examples = ", ".join((respelled or sorted(map(repr, unseen)))[:3])
    warn(f"column {name!r} has {len(unseen)} level(s) unseen at fit, which take each split's default side: {examples}")
    return True


def warn_if_beyond(name: object, dates: np.ndarray, span: tuple[float, float], n_rows: int) -> None:
    """A date just outside the training rows' span is no sign of a forecast, since a random split gives such too."""
    slack = _GAPS_ALLOWED * (span[1] - span[0]) / n_rows
    for side, count in ("after", np.sum(dates > span[1] + slack)), ("before", np.sum(dates < span[0] - slack)):
        if count:
            warn(
                f"column {name!r} has {count:,} date(s) {side} all of the training dates. A forest cannot know how y "
                "drifts beyond those, so their intervals may hold far fewer targets than they claim."
            )


def warn_if_reordered(X: Any, **others: Any) -> None:
    """Rows are paired by position, but a pandas index that says otherwise is a sign of a mistake."""
    index: Any = getattr(X, "index", None)
    for name, values in others.items():
        other: Any = getattr(values, "index", None)
        if not (hasattr(index, "equals") and hasattr(other, "equals")) or len(index) != len(other):
            continue
        if not index.equals(other) and index.isin(other).all() and other.isin(index).all():
            warn(
                f"X and {name} have the same index in different orders, and are paired by position. "
                f"To pair them by index, pass {name}.loc[X.index]."
            )
