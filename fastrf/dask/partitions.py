"""Data that fits no worker: each tree draws its bag from every partition, and grows on one worker.

Trees go in waves, each as large as the workers can hold bags for. A wave reads every partition once.
"""

import functools
import math
from typing import Any, NamedTuple

import dask
import numpy as np

from fastrf_kernels import Inputs, Response
from fastrf_kernels.forest import rows_by_code

from ..estimators.base import adopt
from ..estimators.forest import earlier_model
from ..estimators.parameters import parameters_of
from ..fitting.data import Data
from ..fitting.parameters import Parameters
from ..fitting.progress import progress_bar
from ..fitting.sampling import draws_by_stratum, is_uniform, plan_sampling
from ..fitting.settings import settings_of
from ..fitting.steps import Plan, grow, new_seeds
from ..model.joining import join_models
from ..model.model import Model
from ..tables.targets import balancing_weights, check_weights, class_factors
from .layout import Layout
from .survey import Survey, survey_part, unified


class Piece(NamedTuple):
    """The distinct rows that a bag has in one partition."""

    X: np.ndarray
    y: np.ndarray
    copies: np.ndarray


def fit_on_partitions(forest: Any, layout: Layout, y: Any, sample_weight: Any) -> Any:
    parameters = parameters_of(forest)
    _refuse_what_needs_all_rows(parameters, earlier_model(forest))
    parts = list(zip(layout.parts, layout.aligned_parts(y), layout.aligned_parts(sample_weight)))
    client = layout.client
    options = {"categorical_features": parameters.categorical_features, "task": parameters.task}
    surveyor = dask.delayed(functools.partial(survey_part, **options))
    survey = unified(list(dask.compute(*(surveyor(*part) for part in parts), scheduler=client)))
    template = dask.delayed(_Template(parameters, survey), traverse=False)
    counts = masses = survey.counts.sum(axis=1, keepdims=True) if parameters.sampling == "uniform" else survey.counts
    if sample_weight is not None or parameters.fixed_class_weight is not None:
        weighed = dask.compute(*(dask.delayed(_weigh_strata)(template, *part[1:]) for part in parts), scheduler=client)
        counts, masses = np.moveaxis(weighed, 1, 0)
    if not masses.any():
        raise ValueError("every row's weight is zero")
    draws = draws_by_stratum(counts.sum(axis=0), masses.sum(axis=0), parameters.max_samples, parameters.sampling)
    if draws.sum() > (most_rows := int(layout.most_rows)):
        raise ValueError(f"a bag of {draws.sum():,} rows does not fit a worker's memory; max_samples={most_rows} would")
    seeds, models = new_seeds(parameters), []
    wave_size = int(np.clip(layout.most_bags(draws.sum()), 1, len(seeds)))
    with progress_bar(parameters.verbose, len(seeds), "tree") as progress:
        for wave in np.array_split(seeds, math.ceil(len(seeds) / wave_size)):
            models += dask.compute(*_wave(template, parts, wave, masses, draws), scheduler=client)
            if progress:
                progress(len(wave))
    return adopt(forest, join_models(models))


def _refuse_what_needs_all_rows(parameters: Parameters, earlier: Model | None) -> None:
    refusals = {
        "oob_score": parameters.oob_score,
        "replace=False": not parameters.replace,
        "bootstrap=False": not parameters.bootstrap,
        "warm_start (use fastrf.merge)": earlier,
        "stratified regression": parameters.sampling != "uniform" and not parameters.task.has_classes,
        "a quantile or survival forest": parameters.task.keeps_rows,
    }
    for what, applies in refusals.items():
        if applies:
            raise ValueError(f"{what} needs all of the rows on one worker, and these do not fit")


class _Template:
    """What every task needs: the parameters and the survey. Dask does not look inside it."""

    def __init__(self, parameters: Parameters, survey: Survey) -> None:
        self.parameters = parameters
        self.survey = survey
        self.class_weight = parameters.fixed_class_weight
        self.n_strata = 1 if parameters.sampling == "uniform" else len(survey.classes[0])
        if self.class_weight == "balanced":
            by_output = zip(survey.classes, survey.weights)
            self.class_weight = [dict(zip(labels.tolist(), balancing_weights(totals))) for labels, totals in by_output]

    def read(self, y: Any, sample_weight: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A partition's encoded y, and each row's stratum and chance of being drawn."""
        y, weight = self.parameters.task.read(y, len(y), self.survey.classes)[0].y, check_weights(sample_weight, len(y))
        weight = np.ones(len(y)) if weight is None else weight
        if self.class_weight is not None:
            weight = weight * class_factors(self.class_weight, y, self.survey.classes, None)
        return y, y[:, 0] if self.n_strata > 1 else np.zeros(len(y), np.int32), weight


def _weigh_strata(template: _Template, y: Any, sample_weight: Any) -> np.ndarray:
    """For each stratum of a partition: the rows of positive weight, and their weight."""
    if not len(y):
        return np.zeros((2, template.n_strata))
    _, strata, weight = template.read(y, sample_weight)
    return np.array([np.bincount(strata, summed, template.n_strata) for summed in (weight > 0, weight)])


def _wave(template: Any, parts: list[Any], seeds: np.ndarray, masses: np.ndarray, draws: np.ndarray) -> list[Any]:
    chances = masses / np.where(masses.any(axis=0), masses.sum(axis=0), 1)
    # Trees by strata by partitions.
    quotas = np.array([np.random.default_rng(seed).multinomial(draws, chances.T) for seed in seeds.view(np.uint64)])
    pieces = [
        dask.delayed(_draw_pieces, nout=len(seeds))(template, part, place, seeds, quotas[:, :, place])
        for place, part in enumerate(parts)
        if masses[place].any()
    ]
    return [dask.delayed(_grow_on_bag)(template, list(each), seed) for seed, each in zip(seeds.tolist(), zip(*pieces))]


def _draw_pieces(template: _Template, part: Any, place: int, seeds: np.ndarray, quotas: np.ndarray) -> list[Piece]:
    X = template.survey.schema.encode(part[0])
    (y, strata, weight) = template.read(*part[1:])
    members = [rows[weight[rows] > 0] for rows in rows_by_code(strata, template.n_strata)]
    chances = [
        None if not rows.size or is_uniform(weight[rows]) else weight[rows] / weight[rows].sum() for rows in members
    ]
    pieces = []
    for seed, tree_quotas in zip(seeds.view(np.uint64).tolist(), quotas):
        rng = np.random.default_rng([seed, place + 1])
        drawn = [rng.choice(rows, count, p=p) for rows, count, p in zip(members, tree_quotas, chances)]
        rows, copies = np.unique(np.concatenate(drawn), return_counts=True)
        pieces.append(Piece(X[rows], y[rows], copies))
    return pieces


def _grow_on_bag(template: _Template, pieces: list[Piece], seed: int) -> Model:
    parameters, survey = template.parameters, template.survey
    X, y, copies = (np.concatenate(each) for each in zip(*pieces))
    weight = copies.astype(np.float64)
    if parameters.class_weight == "balanced_subsample":
        weight *= class_factors("balanced", y, survey.classes, weight)
    response = Response(y, tuple(map(len, survey.classes)), weight)
    data = Data(Inputs(X, survey.schema.n_levels), response, survey.schema, survey.classes, parameters.task)
    settings = settings_of(parameters, data, int(survey.counts.sum()))._replace(balance_bags=False)
    plan = Plan(response, settings, plan_sampling(response), np.array([seed]))
    return grow(data, plan).replace(training=None)
