"""Model files, as docs/format.md specifies them. Nothing in one is ever run: it holds JSON and plain arrays."""

from pathlib import Path
from typing import Any

from sklearn.utils.validation import check_is_fitted

from ..typing import FilePath
from . import format1, format2
from .container import FORMAT_VERSION, UnreadableError, read_document, write_document
from .estimators import estimator_from, estimator_record

__all__ = ["FORMAT_VERSION", "load", "save"]


def save(estimator: Any, path: FilePath) -> None:
    check_is_fitted(estimator)
    write_document(estimator_record(estimator), Path(path))


def load(path: FilePath) -> Any:
    """Open a file written by `save`. A damaged one raises ValueError.

    Parameters
    ----------
    path : str or path
        A file of this release, or of any earlier one.

    Returns
    -------
    estimator
        Fitted, and of the class that was saved.
    """
    try:
        version, document = read_document(Path(path))
        for older in (format1, format2)[version - 1 :]:
            document = older.migrated(document)
        return estimator_from(document)
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        problem = error if isinstance(error, UnreadableError) else f"is damaged: {error}"
        raise ValueError(f"{path} {problem}") from error
