"""Small seeded tables for the tests."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from fastrf import RandomForestClassifier, RandomForestRegressor

LIBRARIES = [lambda frame: frame, pl.from_pandas, lambda frame: pa.Table.from_pandas(frame, preserve_index=False)]


def numbers(n_rows=200, n_features=5, n_classes=3, seed=0, missing=0.0):
    """X, and classes or (for n_classes=0) numbers that depend on its first two columns."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features))
    y = X[:, 0] + X[:, 1] ** 2 / 2 + rng.normal(0, 0.4, n_rows)
    X[rng.random(X.shape) < missing] = np.nan
    return X, np.argsort(np.argsort(y)) * n_classes // n_rows if n_classes else y


def mixed(n_rows=200, n_classes=3, seed=0):
    """A frame of numbers and text, with gaps in both."""
    X, y = numbers(n_rows, 4, n_classes, seed, missing=0.1)
    frame = pd.DataFrame(X, columns=["size", "colour", "age", "noise"])
    frame["colour"] = pd.cut(
        X[:, 1], [-9, -1, -0.3, 0.3, 1, 9], labels=["red", "green", "blue", "teal", "pink"]
    ).astype(object)
    return frame, y


def many_levels(n_rows=400, n_classes=0, seed=0, n_levels=60):
    """A frame whose text column has rare levels, gaps, and an effect on y."""
    rng = np.random.default_rng(seed)
    codes, x = rng.integers(n_levels, size=n_rows), rng.normal(size=(n_rows, 2))
    y = np.sin(codes * 7) + x[:, 0] + rng.normal(0, 0.7, n_rows)
    frame = pd.DataFrame({"x": x[:, 0], "shop": [f"shop {code}" for code in codes], "noise": x[:, 1]})
    frame.loc[rng.random(n_rows) < 0.05, "shop"] = None
    return frame, np.argsort(np.argsort(y)) * n_classes // n_rows if n_classes else y


def every_type(n_rows=300):
    rng = np.random.default_rng(0)
    whole = pd.Series(rng.integers(50, size=n_rows))
    columns = {
        "float": rng.random(n_rows).astype(np.float32),
        "Int64": whole.astype("Int64") + 2**60,
        "Float64": whole.astype("Float64"),
        "boolean": (whole % 2 == 0).astype("boolean"),
        "text": pd.Series(rng.choice(["a", "é", "c d"], n_rows)),
        "category": pd.Categorical(rng.choice(["x", "y", "z"], n_rows), ["z", "unused", "x", "y"]),
        "time": pd.to_datetime(whole * 86_461, unit="s")
        .dt.as_unit("ms")
        .dt.tz_localize("UTC")
        .dt.tz_convert("Asia/Tokyo"),
        "date": pd.to_datetime(whole, unit="D").dt.date,
        "duration": pd.to_timedelta(whole, unit="h"),
    }
    return pd.DataFrame(columns).mask(rng.random((n_rows, len(columns))) < 0.1), rng.integers(3, size=n_rows)


# Each makes a column from codes from 0 to 2. A model keeps such levels as text.
RESPELLED_LEVELS = {
    "bins": lambda codes: pd.Series(pd.cut(codes / 4 + 0.1, [0, 0.25, 0.5, 1])),
    "whole bins": lambda codes: pd.Series(pd.cut(codes, [-1, 0, 1, 2])).cat.as_unordered(),
    "bins of dates": lambda codes: pd.Series(
        pd.cut(pd.to_datetime(codes + 0.5, unit="D"), pd.date_range(0, periods=4))
    ),
    "days": lambda codes: pd.Series(pd.to_datetime(codes, unit="D")).astype("category"),
    "dates": lambda codes: pd.Series(pd.to_datetime(codes, unit="D").date).astype("category"),
    "milliseconds": lambda codes: pd.Series(pd.to_datetime(codes * 250 + 250, unit="ms")).astype("category"),
    "zoned": lambda codes: pd.Series(pd.to_datetime(codes, unit="h", utc=True).tz_convert("Asia/Tokyo")).astype(
        "category"
    ),
    "durations": lambda codes: pd.Series(pd.to_timedelta(codes, unit="D")).astype("category"),
    "bytes": lambda codes: pd.Series([b"xyz"[code : code + 1] for code in codes]),
}


def forest_for(n_classes, n_estimators=12, **parameters):
    kind = RandomForestClassifier if n_classes else RandomForestRegressor
    return kind(n_estimators, **{"random_state": 0, "max_features": "sqrt", **parameters})


def pair(low, high, dtype=None):
    """One feature with 20 rows of each value, and their classes."""
    return np.repeat(np.array([low, high], dtype), 20)[:, None], np.repeat([0, 1], 20)


def same_trees(first, second):
    return all(np.array_equal(*arrays) for arrays in zip(first.arrays_, second.arrays_))


FORESTS = ["RandomForestClassifier", "RandomForestRegressor", "ExtraTreesClassifier", "ExtraTreesRegressor"]
TREES = ["DecisionTreeClassifier", "DecisionTreeRegressor"]


def dated_table():
    X, y = mixed(60)
    return X.assign(noise=pd.date_range("2024-01-01", periods=60)), y


DAYS = "shhwn shhsn ohhwy rmhwy rcnwy rcnsn ocnsy smhwn scnwy rmnwy smnsy omhsy ohnwy rmhsn"


def tennis():
    """Quinlan's 14 days, by their initials."""
    words = {
        "outlook": "sunny overcast rain",
        "temperature": "hot mild cool",
        "humidity": "high normal",
        "wind": "weak strong",
    }
    columns = {
        name: [{word[0]: word for word in own.split()}[day[i]] for day in DAYS.split()]
        for i, (name, own) in enumerate(words.items())
    }
    return pd.DataFrame(columns), ["yes" if day[4] == "y" else "no" for day in DAYS.split()]
