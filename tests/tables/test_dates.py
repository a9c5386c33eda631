"""Dates, times and durations."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from fastrf import DataWarning, DecisionTreeRegressor, ProximityImputer
from samples import LIBRARIES, forest_for, same_trees


def test_units_and_zones_do_not_matter():
    times = pd.Series(pd.date_range("2024-03-01", periods=100, freq="h", tz="UTC"))
    tree = DecisionTreeRegressor().fit(times.dt.as_unit("s").to_frame("t"), np.arange(100))
    for other in times.dt.as_unit("ns"), times.dt.tz_convert("America/Lima"), times.astype(object):
        assert tree.predict(other.to_frame("t")).tolist() == list(range(100))


def test_a_dropped_time_zone_is_named():
    times = pd.Series(pd.date_range("2024", periods=4, tz="Asia/Tokyo"))
    with pytest.warns(DataWarning, match="'t' has a time zone only at fit"):
        forest_for(0).fit(times.to_frame("t"), range(4)).predict(times.dt.tz_localize(None).to_frame("t"))


@pytest.mark.parametrize("convert", LIBRARIES)
@pytest.mark.parametrize("form", ["%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.%f+01:00"])
def test_iso_dates_left_as_text_are_dates(convert, form):
    text = pd.Series(pd.date_range("2020-01-01", periods=150, freq="25h").strftime(form)).mask(np.arange(150) == 3)
    as_text, parsed = convert(text.to_frame("day")), pd.to_datetime(text).to_frame("day")
    forest = forest_for(0).fit(as_text[:100], np.arange(100))
    assert same_trees(forest, forest_for(0).fit(parsed[:100], np.arange(100)))
    assert np.array_equal(forest.predict(as_text), forest.predict(parsed))
    filled = ProximityImputer(3).fit_transform(as_text)
    assert ProximityImputer(1).fit(filled).transform(filled).shape == (150, 1)
    assert str(np.asarray(filled["day"])[3]).startswith("2020-0")


DATE_FORMS = [" %Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %B %Y", "%b %d, %Y %I:%M %p", "%d-%b-%Y %H:%M:%S UTC"]


@pytest.mark.parametrize("convert", LIBRARIES)
@pytest.mark.parametrize("form", DATE_FORMS)
def test_dates_with_one_reading_are_dates(convert, form):
    text = pd.Series(pd.date_range("2023-03-01", periods=400, freq="25h").strftime(form))
    parsed, text = (
        pd.to_datetime(text, format=form, utc="UTC" in form),
        text.str.replace(r"^0|(?<= )0(?=\d,)", "", regex=True),
    )
    forest = forest_for(0).fit(convert(text.to_frame("day")), np.arange(400))
    assert same_trees(forest, forest_for(0).fit(parsed.to_frame("day"), np.arange(400)))
    assert forest.predict({"day": text[7]}) == forest.predict(parsed.to_frame("day"))[7]


@pytest.mark.parametrize(
    ("cells", "named"),
    [
        (["March 2023", "1 March 2023", "2 March 2023"], "'March 2023' is no date"),
        (["1 March 23", "2 March 23"], "'1 March 23' is no date with only one reading"),
        (["2023-02-28", "2023-02-30", "2023-03-01"], "'2023-02-30' is no date: day"),
        (
            ["2023-03-01 10:00", "2023-03-01 11:00Z"],
            "'2023-03-01 11:00Z' has a time zone, and '2023-03-01 10:00' has none",
        ),
    ],
)
def test_the_cell_that_is_no_date_is_named(cells, named):
    X, y = pd.DataFrame({"day": cells}), range(len(cells))
    with pytest.warns(DataWarning, match=named):
        forest_for(0).fit(X, y)
    with pytest.raises(ValueError, match=f"'day' held dates at fit, but {named}"):
        forest_for(0).fit(pd.DataFrame({"day": pd.date_range("2023", periods=len(y))}), y).predict(X)


@pytest.mark.parametrize("convert", [pl.DataFrame, lambda X: pl.DataFrame(X).to_arrow()])
def test_times_of_day_keep_their_nanoseconds(convert):
    X = convert({"t": pl.Series([10**13, 10**13 + 1, None] * 10).cast(pl.Time)})
    assert forest_for(3).fit(X, [0, 1, 2] * 10).predict(X).tolist() == [0, 1, 2] * 10
