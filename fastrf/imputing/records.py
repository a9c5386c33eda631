"""The record of a fitted imputer in a model file."""

import numpy as np

from fastrf_kernels import ForestArrays
from fastrf_kernels.proximity import Donors

from ..files.container import Record
from ..files.records import TREE_FIELDS, attributes_in, columns_record, fields_of, schema_from
from .model import ColumnForest, ImputerModel, Matching

# For each field of the format, the attribute that holds it.
_DONORS = {"donor_start": "start", "donor_rows": "rows", "donor_copies": "copies", "most_donors": "most"}
_MATCHING = {"predictions": "predictions", "values": "values"}
_MODEL = {
    "observed": "observed",
    "rough_fill": "rough",
    "value_pairs": "pairs",
    "n_passes": "n_passes",
    "n_matched": "n_matched",
    "seed": "seed",
}


def imputer_record(model: ImputerModel) -> Record:
    forests = [
        Record(
            fills=forest.columns,
            trees=fields_of(forest.trees, TREE_FIELDS),
            **fields_of(forest.donors, _DONORS),
            matching=forest.matching and fields_of(forest.matching, _MATCHING),
        )
        for forest in model.forests_for()
    ]
    return Record(columns=columns_record(model.schema), **fields_of(model, _MODEL), panels=forests)


def imputer_model_from(record: Record) -> ImputerModel:
    schema = schema_from(record["columns"]).checked(len(record["observed"]))
    forests = tuple(_forest_from(forest, schema.n_levels) for forest in record["panels"])
    return ImputerModel(schema=schema, forests=forests, **attributes_in(record, _MODEL)).checked()


def _forest_from(record: Record, n_levels: np.ndarray) -> ColumnForest:
    return ColumnForest(
        columns=record["fills"],
        trees=ForestArrays(**attributes_in(record["trees"], TREE_FIELDS)),
        donors=Donors(**attributes_in(record, _DONORS)),
        n_levels=n_levels,
        matching=None if record["matching"] is None else Matching(**attributes_in(record["matching"], _MATCHING)),
    )
