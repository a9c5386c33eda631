"""What makes a split good. Each criterion is one object, which is registered here under the names that users pass."""

from .absolute import ABSOLUTE_ERROR
from .criterion import Criterion
from .entropy import ENTROPY
from .poisson import POISSON
from .squared import GINI, SQUARED_ERROR

CRITERIA: dict[str, Criterion] = {
    "gini": GINI,
    "entropy": ENTROPY,
    "gain_ratio": ENTROPY,  # which then chooses among the candidates in its own way
    "squared_error": SQUARED_ERROR,
    "absolute_error": ABSOLUTE_ERROR,
    "poisson": POISSON,
    "log_rank": SQUARED_ERROR,  # of rows that summaries/survival.py has relabelled
}


def criterion_names(for_classes: bool) -> tuple[str, ...]:
    """Those that need no censored times."""
    names = (name for name, criterion in CRITERIA.items() if criterion.is_regression != for_classes)
    return tuple(name for name in names if name != "log_rank")
