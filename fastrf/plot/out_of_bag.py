"""Figures of what is measured out of bag."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator, PercentFormatter

from ..analysis.importance import Importance
from ..analysis.report import OOBReport
from ..analysis.tuning import Tuning
from ..estimators.glossary import documented
from .common import axes_for, literal, require_result

_REPORT = "fastrf.oob_report(forest, X, y)"


@documented
def error_curve(report: OOBReport, ax: Axes | None = None) -> Axes:
    """The out-of-bag error against the number of trees."""
    require_result(report, OOBReport, _REPORT)
    ax = axes_for(ax)
    ax.plot(np.arange(1, len(report.error_curve) + 1), report.error_curve)
    ax.set(
        xlabel="trees",
        ylabel="out-of-bag mean squared error" if report.classes is None else "out-of-bag error",
        ylim=(0, None),
    )
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    if report.classes is not None:
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    return ax


@documented
def margins(report: OOBReport, ax: Axes | None = None) -> Axes:
    """A histogram of a classifier's out-of-bag margins, with its strength."""
    require_result(report, OOBReport, _REPORT)
    if report.margins is None or report.strength is None:
        raise ValueError("margins are defined for classification only")
    ax = axes_for(ax)
    ax.hist(report.margins[~np.isnan(report.margins)], bins=40, range=(-1, 1))
    ax.axvline(0, color="0.3", linewidth=1)
    ax.axvline(report.strength, color="C1", label=f"strength {report.strength:.2f}")
    ax.set(xlabel="out-of-bag margin (below 0 is an error)", ylabel="rows")
    ax.legend(frameon=False, loc="upper left")
    return ax


@documented
def importance(result: Importance, ax: Axes | None = None, top: int = 20) -> Axes:
    """The most important features, with twice their `total_error` each way.

    Parameters
    ----------
    result : Importance
        The result of `fastrf.oob_importance`.
    top : int
        The number of features to show.
    """
    require_result(result, Importance, "fastrf.oob_importance(forest, X, y)")
    shown = np.argsort(-result.mean, kind="stable")[:top][::-1]
    ax = axes_for(ax, (6.4, 1.2 + 0.25 * len(shown)))
    ax.barh(range(len(shown)), result.mean[shown], xerr=2 * result.total_error[shown], error_kw={"elinewidth": 1})
    ax.set_yticks(range(len(shown)), [literal(name) for name in result.feature_names[shown]])
    ax.set_xlabel("rise in out-of-bag loss when permuted")
    return ax


@documented
def tuning_curve(tuning: Tuning, ax: Axes | None = None) -> Axes:
    """The out-of-bag error or score against `max_features`.

    Parameters
    ----------
    tuning : Tuning
        The result of `fastrf.tune_max_features`.
    """
    require_result(tuning, Tuning, "fastrf.tune_max_features(forest, X, y)")
    ax = axes_for(ax)
    shown = tuning.errors if tuning.scores is None else tuning.scores
    ax.plot(tuning.max_features, shown, marker="o")
    ax.plot(tuning.best, shown[tuning.errors.argmin()], "o", color="C1", markersize=10, label=f"best: {tuning.best}")
    ax.set(xscale="log", xlabel="max_features", ylabel=f"out-of-bag {literal(tuning.measure)}")
    ax.set_xticks(tuning.max_features, [str(count) for count in tuning.max_features])
    ax.xaxis.set_minor_locator(NullLocator())
    ax.legend(frameon=False)
    return ax
