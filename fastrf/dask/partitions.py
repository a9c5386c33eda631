"""Data that fits no worker: each tree draws its bag from every partition, and grows on one worker.

Trees go in waves, each as large as the workers can hold bags for. A wave reads every partition once.
"""

import functools
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
from distributed import Client
from sklearn.base import clone, is_classifier

from fastrf_kernels.growing.plan import Inputs, Response

from ..estimators.growth import Plan
from ..estimators.quantile import RandomForestQuantileRegressor
from ..estimators.sampling import bag_size, plan_sampling, share_out
from ..model import Data, Model, join_models
from ..progress import progress_bar
from ..tables.targets import as_outputs, check_weights, class_weights, encode_labels, encode_targets
from .survey import Survey, survey_part, unified

_USABLE = 0.25  # of a worker's memory, for the bags that wait; as much again goes to the trees that grow
_GROWING_BYTES = 200  # for each row of a bag, besides three copies of its cells


class Piece(NamedTuple):
    """The distinct rows that a bag has in one partition."""

    X: np.ndarray
    y: np.ndarray
    copies: np.ndarray
    weight: np.ndarray


def row_parts(X: Any) -> list[Any]:
    if isinstance(X, da.Array):
        return X.rechunk(dict.fromkeys(range(1, X.ndim), -1)).to_delayed().ravel().tolist()
    if not dask.is_dask_collection(X):
        raise TypeError(f"X must be a Dask array or frame, not a {type(X).__name__}")
    return X.to_delayed()


def _cell_bytes(X: Any) -> int:
    return X.shape[1] * (X.dtype.itemsize if isinstance(X, da.Array) else 8)


def _workers(client: Client) -> list[tuple[float, int]]:
    client.wait_for_workers(1)
    workers = client.scheduler_info(n_workers=-1)["workers"].values()
    return [(worker["memory_limit"] or np.inf, worker["nthreads"]) for worker in workers]


def _most_rows(X: Any, client: Client) -> float:
    return min(_USABLE * limit / threads for limit, threads in _workers(client)) / (3 * _cell_bytes(X) + _GROWING_BYTES)


def fits_one_worker(X: Any, client: Client) -> bool:
    return sum(_lengths(X, client)) <= _most_rows(X, client)


def _lengths(X: Any, client: Client) -> tuple[int, ...]:
    if isinstance(X, da.Array) and not np.isnan(X.shape[0]):
        return X.chunks[0]
    return dask.compute(*map(dask.delayed(len), row_parts(X)), scheduler=client)


def _aligned_parts(values: Any, X: Any, client: Client) -> list[Any]:
    n_parts = X.numblocks[0] if isinstance(X, da.Array) else X.npartitions
    if values is None:
        return [None] * n_parts
    is_unsized = dask.is_dask_collection(values) and (not isinstance(values, da.Array) or np.isnan(values.shape[0]))
    if not is_unsized:
        values, lengths = (
            values if isinstance(values, da.Array) else da.from_array(np.asarray(values), -1),
            _lengths(X, client),
        )
        if len(values) != sum(lengths):
            raise ValueError(f"X has {sum(lengths):,} rows, but y or sample_weight has {len(values):,}")
        values = values.rechunk({0: tuple(lengths)})
    if len(parts := row_parts(values)) != n_parts:
        raise ValueError("y and sample_weight must be partitioned like X")
    return parts


def fit_on_partitions(forest: Any, X: Any, y: Any, sample_weight: Any, client: Client) -> Any:
    _refuse_what_needs_all_rows(forest)
    most_rows, parts = (
        int(_most_rows(X, client)),
        list(zip(row_parts(X), *(_aligned_parts(own, X, client) for own in (y, sample_weight)))),
    )
    options = {"categorical_features": forest.categorical_features, "is_classifier": is_classifier(forest)}
    survey = unified(
        list(
            dask.compute(
                *(dask.delayed(functools.partial(survey_part, **options))(*part) for part in parts), scheduler=client
            )
        )
    )
    counts = survey.counts.sum(axis=1, keepdims=True) if forest.sampling == "uniform" else survey.counts
    draws = _draws(forest, counts.sum(axis=0))
    if draws.sum() > most_rows:
        raise ValueError(f"a bag of {draws.sum():,} rows does not fit a worker's memory; max_samples={most_rows} would")
    room = sum(_USABLE * limit for limit, _ in _workers(client)) / (draws.sum() * (_cell_bytes(X) + 24))
    seeds, template, models = forest._seeds(0, forest.n_estimators), _Template(clone(forest), survey), []
    with progress_bar(forest.verbose, len(seeds), "tree") as progress:
        for wave in np.array_split(seeds, -(-len(seeds) // max(1, int(room)))):
            models += dask.compute(*_wave(template, parts, wave, counts, draws), scheduler=client)
            if progress:
                progress(len(wave))
    return forest._adopt(join_models(models))


def _refuse_what_needs_all_rows(forest: Any) -> None:
    refusals = {
        "oob_score": forest.oob_score,
        "bootstrap=False": not forest.bootstrap,
        "warm_start (use fastrf.merge)": forest._earlier,
        "stratified regression": forest.sampling != "uniform" and not is_classifier(forest),
        "a quantile forest": isinstance(forest, RandomForestQuantileRegressor),
    }
    for what, applies in refusals.items():
        if applies:
            raise ValueError(f"{what} needs all of the rows on one worker, and these do not fit")


def _draws(forest: Any, sizes: np.ndarray) -> np.ndarray:
    """By stratum."""
    if not sizes.any():
        raise ValueError("every row's weight is zero")
    shares = np.where(sizes > 0, sizes[sizes > 0].min(), 0) if forest.sampling == "balanced" else sizes
    return share_out(bag_size(forest.max_samples, int(shares.sum())), shares) * (sizes > 0)


class _Template:
    """What every task needs: an unfitted forest and the survey. Dask does not look inside it."""

    def __init__(self, forest: Any, survey: Survey) -> None:
        self.forest, self.survey = forest, survey


def _wave(template: _Template, parts: list[Any], seeds: np.ndarray, counts: np.ndarray, draws: np.ndarray) -> list[Any]:
    chances = counts / np.maximum(counts.sum(axis=0), 1)
    # Trees by strata by partitions.
    quotas = np.array([np.random.default_rng(seed).multinomial(draws, chances.T) for seed in seeds.view(np.uint64)])
    shared = dask.delayed(template, traverse=False)
    pieces = [
        dask.delayed(_draw_pieces, nout=len(seeds))(shared, part, place, seeds, quotas[:, :, place])
        for place, part in enumerate(parts)
        if counts[place].any()
    ]
    return [dask.delayed(_grow_on_bag)(shared, list(own), seed) for seed, own in zip(seeds.tolist(), zip(*pieces))]


def _draw_pieces(template: _Template, part: Any, place: int, seeds: np.ndarray, quotas: np.ndarray) -> list[Piece]:
    survey, X = template.survey, template.survey.schema.encode(part[0])
    y, weight = as_outputs(part[1], X.shape[0]), check_weights(part[2], X.shape[0])
    weight = np.ones(len(y)) if weight is None else weight
    y = encode_labels(y, survey.classes)[0] if survey.classes else encode_targets(y)
    strata = [np.flatnonzero((weight > 0) & (quotas.shape[1] == 1 or y[:, 0] == own)) for own in range(quotas.shape[1])]
    pieces = []
    for seed, own in zip(seeds.view(np.uint64).tolist(), quotas):
        rng = np.random.default_rng([seed, place + 1])
        rows, copies = np.unique(np.concatenate([rng.choice(*each) for each in zip(strata, own)]), return_counts=True)
        pieces.append(Piece(X[rows], y[rows], copies, weight[rows]))
    return pieces


def _grow_on_bag(template: _Template, pieces: list[Piece], seed: int) -> Model:
    forest, survey = template.forest, template.survey
    X, y, copies, weight = (np.concatenate(own) for own in zip(*pieces))
    chosen = getattr(forest, "class_weight", None)
    if chosen == "balanced":
        chosen = [
            dict(zip(labels.tolist(), own.sum() / (np.count_nonzero(own) * np.where(own > 0, own, np.inf))))
            for labels, own in zip(survey.classes, survey.weights)
        ]
    if chosen is not None:
        weight = weight * class_weights(
            "balanced" if chosen == "balanced_subsample" else chosen, y, survey.classes, copies
        )
    response = Response(y, tuple(map(len, survey.classes)), weight * copies)
    data = Data(Inputs(X, survey.schema.n_levels), response, survey.schema, survey.classes)
    settings = forest._settings(data, int(survey.counts.sum()))._replace(balance_bags=False)
    return forest._grow(data, Plan(settings, plan_sampling(response), np.array([seed]))).replace(training=None)
