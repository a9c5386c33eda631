"""The workloads of the headline comparison. Each row of the first two groups is a data set of its own."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse

from .tables import read
from .workloads import (
    Workload,
    adult,
    classes,
    covertype,
    fashion,
    hashed,
    large_part,
    numeric_table,
    regression,
    shuffled,
    split,
    tall,
    text,
    tied,
)


def coded(
    package: str, name: str, targets: str | list[str], drop: Sequence[str] = (), n_rows: int | None = None
) -> Workload:
    """A regression on an R data set, with its text as ordinal codes and without its incomplete rows."""
    frame = read(package, name).drop(columns=list(drop)).dropna()
    X = frame.drop(columns=targets).apply(
        lambda each: each if each.dtype.kind in "biuf" else each.factorize(sort=True)[0]
    )
    return shuffled(X.to_numpy(np.float32), frame[targets].to_numpy(float), n_rows)


def diamonds() -> Workload:
    return coded("ggplot2", "diamonds", "price")


def flights(targets: str | list[str] = "arr_delay", n_rows: int | None = None) -> Workload:
    return coded("nycflights13", "flights", targets, ["year", "time_hour", "tailnum"], n_rows)


def letters() -> Workload:
    return numeric_table("letters", 15_000)


def digit_bits() -> Workload:
    """Four labels: the bits of each digit."""
    digits = numeric_table("zip_code", 7_291)
    return digits._replace(
        y=(digits.y[:, None] >> np.arange(4)) & 1, y_test=(digits.y_test[:, None] >> np.arange(4)) & 1
    )


PLAIN: dict[str, Callable[[], Workload]] = {
    "fashion": lambda: fashion().given(n_estimators=50),
    "covertype": covertype,
    "letters": letters,
    "zip_code": lambda: numeric_table("zip_code", 7_291),
    "sat_images": lambda: numeric_table("sat_images", 4_435),
    "adult, a frame": adult,
    "diamonds": diamonds,
    "flights": lambda: flights().given(max_features=5, n_estimators=30),
    "tall": lambda: tall().given(n_estimators=30),
    "Friedman": lambda: regression().given(n_estimators=30),
    "wide": lambda: classes(2_000, 2_000, 5_000, 40, n_redundant=200),
    "100 classes": lambda: classes(30_000, 10_000, 30, 20, n_classes=100, n_clusters_per_class=1, class_sep=2),
    "tied": tied,
    "rare positives": lambda: classes(100_000, 50_000, 30, 12, weights=[0.99], flip_y=0.002).given(n_estimators=30),
}
LARGE: dict[str, Callable[[], Workload]] = {
    "3 million rows": lambda: split(*large_part(0, 3_500_000), 3_000_000).given(n_estimators=20),
}
VARIANTS: dict[str, Callable[[], Workload]] = {
    "entropy: letters": lambda: letters().given(criterion="entropy"),
    "Poisson: doctor visits": lambda: coded("Ecdat", "DoctorContacts", "mdu").given(criterion="poisson"),
    "monotonic: diamonds": lambda: diamonds().given(monotonic_cst=[1, 0, 0, 0, 0, 0, 1, 1, 1], n_estimators=50),
    "3 outputs: flights": lambda: flights(["arr_delay", "dep_delay", "air_time"], 60_000).given(n_estimators=30),
    "4 labels: zip_code": digit_bits,
    "ExtraTrees: flights": lambda: flights(n_rows=60_000).given(family="ExtraTrees", n_estimators=50),
    "sparse: covertype": lambda: covertype().converted(sparse.csr_array).given(n_estimators=10),
    "sparse: text": lambda: text().given(n_estimators=30),
    "sparse: hashed text": lambda: text(10_000).converted(hashed).given(n_estimators=6),
}
ALL = {**PLAIN, **LARGE, **VARIANTS}
