"""Fit, predict, error and memory beside scikit-learn and oneDAL: `python -m asv_bench.compare`."""

import argparse
import json
import platform
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from .benchmarks.catalogue import ALL, LARGE, PLAIN, VARIANTS
from .benchmarks.workloads import Workload
from .measuring import THREADS, best_time, duration, in_new_process, print_header, print_row, timed, with_peak

MODULES = {"fastrf": "fastrf", "oneDAL": "sklearnex.ensemble", "scikit-learn": "sklearn.ensemble"}


def estimator_for(library: str, workload: Workload, **overrides: Any) -> Any:
    """Peers take neither text nor gaps, so a frame reaches them as ordinal codes, their fastest way."""
    parameters = {"n_estimators": 100, "n_jobs": THREADS, "random_state": 0, **workload.parameters, **overrides}
    kind = parameters.pop("family", "RandomForest") + ("Regressor" if workload.regression else "Classifier")
    forest = getattr(__import__(MODULES[library], fromlist=[kind]), kind)(**parameters)
    if library == "fastrf" or not hasattr(workload.X, "columns"):
        return forest
    from sklearn.compose import make_column_transformer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OrdinalEncoder

    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-1)
    text = workload.X.select_dtypes(exclude="number").columns
    return make_pipeline(make_column_transformer((encoder, text), remainder="passthrough"), forest)


def peers_for(name: str) -> list[str]:
    """oneDAL hands most variants to scikit-learn, which takes minutes on millions of rows."""
    if name in VARIANTS and not name.startswith("ExtraTrees"):
        return ["scikit-learn"]
    return ["oneDAL"] if name in LARGE else ["oneDAL", "scikit-learn"]


def measure(library: str, name: str) -> dict[str, float] | None:
    try:
        workload = ALL[name]()
    except NotImplementedError:
        return None
    method = "predict" if workload.regression else "predict_proba"
    getattr(estimator_for(library, workload, n_estimators=2).fit(workload.X[:5000], workload.y[:5000]), method)(
        workload.X_test[:5000]
    )

    def fit() -> Any:
        return estimator_for(library, workload).fit(workload.X, workload.y)

    memory, (fit_seconds, model) = with_peak(lambda: timed(fit))
    if fit_seconds < 2:
        del model
        again, model = best_time(fit)
        fit_seconds = min(fit_seconds, again)
    first = timed(lambda: getattr(model, method)(workload.X_test))[0]
    predict_seconds = min(first, best_time(lambda: getattr(model, method)(workload.X_test))[0])
    error = workload.error(model.predict(workload.X_test))
    return {"fit": fit_seconds, "predict": predict_seconds, "first": first, "error": error, "memory": memory}


def speedup(row: dict[str, Any], job: str) -> float:
    """Over the faster peer."""
    return min(found[job] for library, found in row.items() if library != "fastrf") / row["fastrf"][job]


def report(results: dict[str, Any]) -> None:
    jobs = {"fit": "fit", "predict": "predict, warm", "first": "predict, first call"}
    print_header("speed-up: mean (worst)", *jobs.values())
    for title, names in ("plain forests", PLAIN), ("variants", VARIANTS), ("everything", ALL):
        if rows := {name: row for name, row in results.items() if name in names}:
            ratios = [{name: speedup(row, job) for name, row in rows.items()} for job in jobs]
            means = [f"{geometric_mean(each.values()):.1f}×" for each in ratios]
            worst = [f"({min(each.values()):.1f}×, {min(each, key=each.get)})" for each in ratios]
            print_row([title, *map(" ".join, zip(means, worst))])
    for job in "fit", "predict":
        print_header(job, *MODULES, "speed-up", "error: " + " / ".join(MODULES) if job == "fit" else "first call")
        for name, row in results.items():
            errors = " / ".join(f"{row[library]['error']:.4g}" if library in row else "–" for library in MODULES)
            times = [duration(row[library][job]) if library in row else "" for library in MODULES]
            print_row(
                [name, *times, f"{speedup(row, job):.1f}×", errors if job == "fit" else f"{speedup(row, 'first'):.1f}×"]
            )
    print_header("peak memory of a fit, MB", *MODULES)
    for name in [name for name in ("covertype", "flights", "tall", *LARGE) if name in results]:
        print_row(
            [
                name,
                *(f"{results[name][each]['memory'] / 1e6:,.0f}" if each in results[name] else "" for each in MODULES),
            ]
        )


def draw(results: dict[str, Any], path: Path) -> None:
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(1, 2, figsize=(9, 6), sharey=True, sharex=True, layout="constrained")
    names = sorted(results, key=lambda name: speedup(results[name], "fit"))
    for ax, job in zip(axes, ("fit", "predict")):
        ax.bar_label(ax.barh(names, [speedup(results[name], job) for name in names]), fmt="%.1f", padding=2, fontsize=8)
        ax.set(title=job, xscale="log", xlim=(1, 250), ymargin=0.01)
        ax.set_xticks([1, 3, 10, 30, 100], ["1", "3", "10", "30", "100"])
    figure.supxlabel("times faster than the faster of oneDAL and scikit-learn", fontsize="medium")
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(ALL), help=f"workloads, from: {', '.join(ALL)}")
    parser.add_argument("--chart", type=Path, help="write a chart to this image file")
    parser.add_argument("--json", type=Path, help="write every measurement to this file")
    options, results = parser.parse_args(), {}
    versions = (f"{name} {version(name)}" for name in ("fastrf", "numba", "scikit-learn", "scikit-learn-intelex"))
    print(f"{platform.machine()}, {THREADS} threads; {', '.join(versions)}")
    for name in options.names:
        if (ours := in_new_process(measure, "fastrf", name)) is None:
            print(f"skipped {name}: set FASTRF_DATA and FASTRF_FASHION")
            continue
        results[name] = {"fastrf": ours, **{peer: in_new_process(measure, peer, name) for peer in peers_for(name)}}
        print(f"measured {name}", flush=True)
    report(results)
    if options.json:
        options.json.write_text(json.dumps(results, indent=1))
    if options.chart:
        draw(results, options.chart)


if __name__ == "__main__":
    main()
