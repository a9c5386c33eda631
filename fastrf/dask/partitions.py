"""Data that fits no worker: each tree draws its bag from every partition, and grows on one worker.

Trees go in waves, each as large as the workers can hold bags for. A wave reads every partition once.
"""

import functools
import math
from typing import Any, NamedTuple

import dask
import numpy as np
from sklearn.base import clone, is_classifier

from fastrf_kernels.growing.plan import Inputs, Response

from ..estimators.growth import Plan
from ..estimators.sampling import draws_by_stratum, plan_sampling
from ..model import Data, Model, join_models
from ..progress import progress_bar
from ..tables.targets import balancing_weights, check_weights, class_weights, encode_outputs
from .layout import Layout
from .survey import Survey, survey_part, unified


class Piece(NamedTuple):
    """The distinct rows that a bag has in one partition."""

    X: np.ndarray
    y: np.ndarray
    copies: np.ndarray
    weight: np.ndarray


def fit_on_partitions(forest: Any, layout: Layout, y: Any, sample_weight: Any) -> Any:
    _refuse_what_needs_all_rows(forest)
    parts, client = list(zip(layout.parts, layout.aligned_parts(y), layout.aligned_parts(sample_weight))), layout.client
    options = {"categorical_features": forest.categorical_features, "is_classifier": is_classifier(forest)}
    surveyor = dask.delayed(functools.partial(survey_part, **options))
    survey = unified(list(dask.compute(*(surveyor(*part) for part in parts), scheduler=client)))
    counts = survey.counts.sum(axis=1, keepdims=True) if forest.sampling == "uniform" else survey.counts
    draws = _draws(forest, counts.sum(axis=0))
    if draws.sum() > (most_rows := int(layout.most_rows)):
        raise ValueError(f"a bag of {draws.sum():,} rows does not fit a worker's memory; max_samples={most_rows} would")
    seeds, template, models = forest._seeds(0, forest.n_estimators), _Template(clone(forest), survey), []
    wave_size = int(np.clip(layout.most_bags(draws.sum()), 1, len(seeds)))
    with progress_bar(forest.verbose, len(seeds), "tree") as progress:
        for wave in np.array_split(seeds, math.ceil(len(seeds) / wave_size)):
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
        "a quantile forest": forest._keeps_targets,
    }
    for what, applies in refusals.items():
        if applies:
            raise ValueError(f"{what} needs all of the rows on one worker, and these do not fit")


def _draws(forest: Any, sizes: np.ndarray) -> np.ndarray:
    """By stratum."""
    if not sizes.any():
        raise ValueError("every row's weight is zero")
    return draws_by_stratum(sizes, forest.max_samples, forest.sampling)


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
    y, weight = encode_outputs(part[1], X.shape[0], survey.classes), check_weights(part[2], X.shape[0])
    weight = np.ones(len(y)) if weight is None else weight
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
            dict(zip(own.tolist(), balancing_weights(totals))) for own, totals in zip(survey.classes, survey.weights)
        ]
    if chosen is not None:
        weight = weight * class_weights(
            "balanced" if chosen == "balanced_subsample" else chosen, y, survey.classes, copies
        )
    response = Response(y, tuple(map(len, survey.classes)), weight * copies)
    data = Data(Inputs(X, survey.schema.n_levels), response, survey.schema, survey.classes)
    settings = forest._settings(data, int(survey.counts.sum()))._replace(balance_bags=False)
    return forest._grow(data, Plan(settings, plan_sampling(response), np.array([seed]))).replace(training=None)
