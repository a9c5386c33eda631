import argparse
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from . import __doc__ as description
from . import data, experiments
from .experiments import RC, RI, Columns

CURVES = {
    "sonar": (RI, [1, 2, 3, 5, 8, 12, 20, 35, 50]),
    "breast_cancer": (RC, [1, 2, 3, 5, 8, 12, 25]),
    "sat_images": (RC, [1, 2, 3, 5, 8, 12, 25]),
    "twonorm": (RI, [1, 2, 3, 5, 8, 12, 20]),
}


def quietly(experiment: Any, *arguments: Any) -> Any:
    with warnings.catch_warnings(action="ignore"):  # rare levels are sometimes all held out
        return experiment(*arguments)


def run(experiment: Any, names: list[str], folder: Path | None, options: Any = lambda name: ()) -> dict[str, Any]:
    names = [name for name in names if folder or data.is_generated(name)]
    return dict(zip(names, Parallel(-1)(delayed(quietly)(experiment, name, folder, *options(name)) for name in names)))


def standard_error(values: list[float]) -> float:
    return np.std(values, ddof=1) / np.sqrt(len(values)) if len(values) > 1 else 0


def cell(values: list[float], theirs: float | None, rule: str) -> str:
    """Ours ± its standard error (theirs), in bold if far above theirs by the rule, and in italics if far below."""
    mean, error = np.mean(values), standard_error(values)
    digits = max(0, 2 - int(np.log10(mean) // 1)) if rule in ("share", "digits") else 1
    text = f"{mean:,.{digits}f}" + (f" ± {error:,.{digits}f}" if len(values) > 1 else "")
    if theirs is None:
        return text
    missed = is_miss(values, theirs) if rule == "points" else rule == "share" and mean > 1.1 * theirs
    beaten = mean < theirs - max(1, 2 * error) if rule == "points" else rule == "share" and mean < 0.9 * theirs
    mark = "**" if missed else "*" if beaten else ""
    return f"{mark}{text}{mark} ({theirs:,.6g})"


def print_table(
    title: str, results: dict[str, Columns], columns: dict[str, tuple[str, int, str, str]], folder: Path | None
) -> None:
    """Each heading has our column, the paper's table and column, and the rule for a miss."""
    published = data.published(folder)
    print(f"\n## {title}\n\n| data | {' | '.join(columns)} |\n|{' --- |' * (len(columns) + 1)}")
    for name, own in results.items():
        cells = (
            cell(own[ours], published.get((table, name, theirs)), rule)
            for ours, table, theirs, rule in columns.values()
        )
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def is_miss(values: list[float], theirs: float) -> bool:
    return np.mean(values) > theirs + max(1, 2 * standard_error(values))


def look_again(found: dict[int, dict[str, Columns]], folder: Path | None) -> None:
    """For each small data set with a miss, tell luck in the splits from a difference in method."""
    published, rows = data.published(folder), []
    for size, table, fewer in (RI, 2, "single_input"), (RC, 3, "two_features"):
        theirs = {
            name: (published.get((table, name, "selection")), published.get((table, name, fewer)))
            for name in data.SMALL
        }
        missed = [
            name
            for name in data.SMALL
            if folder and any(map(is_miss, map(found[size][name].get, ("selection", "fewer")), theirs[name]))
        ]
        for name, own in run(experiments.second_look, missed, folder, lambda _, size=size: (size,)).items():
            cells = [cell(own[column], None, "") for column in ("ours",)]
            rows.append(f"| {name}, Forest-{'RI' if size == RI else 'RC'} | {theirs[name][1]} | {' | '.join(cells)} |")
    if rows:
        print("\n## The misses again, with the fewer features\n")
        print("| data | published | 1,000 repeats |")
        print("| --- | --- | --- |", *rows, sep="\n", flush=True)


def classification(folder: Path | None) -> None:
    names = [*data.LARGE, *data.SMALL, *data.SYNTHETIC]
    boosted = run(experiments.boosting, names, folder)
    found = {
        size: run(experiments.selection, [*names, "soybean"], folder, lambda _, size=size: (size,)) for size in (RI, RC)
    }
    for size, title, table, heading, fewer in (
        (RI, "Forest-RI", 2, "one input", "single_input"),
        (RC, "Forest-RC", 3, "two features", "two_features"),
    ):
        columns = {"selection": ("selection", table, "selection", "points"), heading: ("fewer", table, fewer, "points")}
        columns["one tree"] = ("one_tree", table, "one_tree", "")
        if size == RI:
            columns["AdaBoost"] = ("adaboost", table, "adaboost", "")
        print_table(
            f"{title}: test error, %",
            {name: {**found[size][name], **own} for name, own in boosted.items()},
            columns,
            folder,
        )

    look_again(found, folder)

    def uses_more(name: str) -> tuple[dict[int, bool]]:
        return ({size: bool(np.mean(own[name]["more"]) < np.mean(own[name]["fewer"])) for size, own in found.items()},)

    if noisy := run(experiments.label_noise, ["soybean", *data.SMALL], folder, uses_more):
        headings = {"AdaBoost": "adaboost", "Forest-RI": "forest_ri", "Forest-RC": "forest_rc"}
        print_table(
            "5% label noise: rise in error, %",
            noisy,
            {name: (own, 4, own, "") for name, own in headings.items()},
            folder,
        )


def draw(curves: dict[str, np.ndarray], path: Path) -> None:
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(
        2, len(curves), figsize=(0.8 + 2.6 * len(curves), 5), sharex="col", squeeze=False, layout="constrained"
    )
    for (name, points), (upper, lower) in zip(curves.items(), axes.T):
        size, counts = CURVES[name]
        upper.plot(counts, points[:, :2], marker=".", label=["strength", "correlation"])
        lower.set_prop_cycle(color=["tab:green", "tab:red"])
        lower.plot(counts, points[:, 2:], marker=".", label=["out of bag", "test"])
        upper.set(title=f"{name}, Forest-{'RI' if size == RI else 'RC'}", ylim=(0, 1))
        lower.set_xlabel("max_features")
    axes[1, 0].set_ylabel("error, %")
    for ax in axes[:, 0]:
        ax.legend(frameon=False)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", nargs="?", type=Path, help="without it, only the synthetic problems run")
    parser.add_argument("--figure", type=Path, default=Path("curves.png"))
    options, start = parser.parse_args(), time.perf_counter()
    if options.folder and not (options.folder / "published_results.csv").is_file():
        parser.error(f"{options.folder} has no published_results.csv")
    classification(options.folder)
    columns = {"forest": ("forest", 6, "forest", "share"), "bagging": ("bagging", 6, "bagging", "share")}
    columns["adaptive bagging"] = ("adaptive_bagging", 6, "adaptive_bagging", "share")
    columns |= {
        name: (own, 7, own, "digits")
        for name, own in {"out of bag": "oob_error", "one tree": "pe_tree", "correlation": "correlation"}.items()
    }
    print_table(
        "Regression: mean squared error",
        run(experiments.regression, data.REGRESSION, options.folder),
        columns,
        options.folder,
    )
    counts = [1, 2, 5, 10, 25, 50]
    print(f"\n## Regression against max_features\n\n| data | measure | {' | '.join(map(str, counts))} |")
    print("|" + " --- |" * (len(counts) + 2))
    found = run(experiments.regression_curves, ["boston_housing", "friedman_1"], options.folder, lambda _: (counts,))
    for name, points in found.items():
        for measure, values in zip(("correlation", "one tree", "forest"), points.T):
            print(f"| {name} | {measure} | {' | '.join(f'{value:.3g}' for value in values)} |")
    draw(run(experiments.curves, list(CURVES), options.folder, CURVES.get), options.figure)
    print(f"\nThe curves are in {options.figure}. This took {time.perf_counter() - start:.0f} s.")


if __name__ == "__main__":
    main()
