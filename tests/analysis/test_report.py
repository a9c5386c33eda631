"""The out-of-bag report, against its definitions."""

import numpy as np
import pytest
from sklearn import metrics

import fastrf
import naive
from fastrf import oob_report
from samples import forest_for, mixed, numbers


@pytest.mark.parametrize("voting", ["soft", "hard"])
def test_report_for_classes(voting):
    X, y = mixed(150)
    forest = forest_for(3, 9, min_samples_leaf=4, voting=voting).fit(X, y)
    report, shares, out = (
        oob_report(forest, X, y),
        naive.tree_predictions(forest, forest.encode(X)),
        naive.copies(forest, 150) == 0,
    )
    sums, seen, votes = np.cumsum(shares * out[:, :, None], axis=0), np.cumsum(out, axis=0) > 0, shares.argmax(axis=2)
    np.testing.assert_allclose(
        report.error_curve, [np.mean((own.argmax(axis=1) != y)[rows]) for own, rows in zip(sums, seen)]
    )
    np.testing.assert_allclose(report.tree_errors, [np.mean((own != y)[rows]) for own, rows in zip(votes, out)])
    assert 1 - np.trace(report.confusion) / report.n_scored == pytest.approx(report.error)
    Q = (np.eye(3)[votes] * out[:, :, None]).sum(axis=0) / np.where(seen[-1], out.sum(axis=0), np.nan)[:, None]
    rival = np.where(np.eye(3)[y], -1, Q).argmax(axis=1)
    margins = Q[range(150), y] - Q[range(150), rival]
    deviation = np.mean([np.std((1.0 * (own == y) - (own == rival))[rows]) for own, rows in zip(votes, out)])
    strength, correlation = np.nanmean(margins), np.nanvar(margins) / deviation**2
    np.testing.assert_allclose(report.margins, margins, atol=1e-12)
    assert (report.strength, report.correlation) == pytest.approx((strength, correlation))
    assert report.bound == pytest.approx(correlation * (1 - strength**2) / strength**2)
    assert f"{report.error:.2%}" in str(report)


def test_report_for_numbers():
    X, y = numbers(n_classes=0)
    forest = forest_for(0, 30, oob_score=True).fit(X, y * 50)
    report, squares = oob_report(forest, X, y * 50), (naive.tree_predictions(forest, X)[:, :, 0] - y * 50) ** 2
    errors = np.average(squares, axis=1, weights=naive.copies(forest, 200) == 0)
    assert report.error == pytest.approx(np.mean((forest.oob_prediction_ - y * 50) ** 2))
    assert report.correlation == pytest.approx(report.error / np.sqrt(errors).mean() ** 2)
    assert report.error <= report.bound == pytest.approx(report.correlation * errors.mean())


@pytest.mark.parametrize("n_classes", [0, 2])
def test_the_report_with_weights(n_classes):
    (X, y), weight = numbers(300, n_classes=n_classes), np.arange(300) % 4 * 0.5
    forest = forest_for(n_classes, 40, oob_score=True).fit(X, y)
    report = fastrf.oob_report(forest, X, y, weight)
    if n_classes:
        shares = forest.oob_decision_function_[:, 1]
        assert report.auc == pytest.approx(metrics.roc_auc_score(y, shares, sample_weight=weight))
        assert report.brier_score == pytest.approx(metrics.brier_score_loss(y, shares, sample_weight=weight))
        assert report.class_errors == pytest.approx(
            1 - metrics.recall_score(y, shares > 0.5, average=None, sample_weight=weight)
        )
    else:
        assert report.r2 == pytest.approx(metrics.r2_score(y, forest.oob_prediction_, sample_weight=weight))
    y = np.random.default_rng(0).permutation(y)
    assert "bound" not in repr(fastrf.oob_report(forest.fit(X, y), X, y))
