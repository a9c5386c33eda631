"""Results that are tables."""

import numpy as np

import fastrf
from samples import forest_for, mixed


def test_results_are_tables_in_which_text_stays_text():
    X, y = mixed()
    X, y = X.rename(columns={"size": "<b>$a$"}), np.array(["<b>", "b", "c"])[y]
    forest = forest_for(3, 30).fit(X, y)
    results = [
        fastrf.oob_report(forest, X, y),
        fastrf.oob_importance(forest, X, y),
        fastrf.Proximity(forest, X).prototypes(y),
    ]
    for result in [*results, fastrf.partial_dependence(forest, X, ["<b>$a$", "colour"], grid_resolution=3)]:
        assert "&lt;b&gt;" in result._repr_html_()
        assert "<b>" not in result._repr_html_() and "$a$" not in result._repr_html_()
        assert result._repr_html_().count("<tr>") == len(result.to_frame()) + 1
    assert str(result).splitlines()[0].split() == list(result.to_frame())
    assert results[1].to_frame().feature[0] == "<b>$a$"
