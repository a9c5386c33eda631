"""The public names are documented and typed, and read well in an editor."""

import inspect
import re
import runpy
from pathlib import Path

import pytest
import sklearn.ensemble
import sklearn.tree

import fastrf

reference = runpy.run_path(str(Path(__file__).parent.parent / "docs/build_reference.py"))
PUBLIC = reference["public_names"]()


@pytest.mark.parametrize("name", PUBLIC)
def test_every_parameter_is_described_and_has_a_type(name):
    thing = PUBLIC[name]
    functions = [function for _, function, _ in reference["members_of"](thing)] if inspect.isclass(thing) else []
    assert inspect.getdoc(thing)
    for function in functions + [thing] * (thing not in [*reference["RESULTS"], fastrf.DataWarning]):
        described = re.findall(r"^(\w+) : ", inspect.getdoc(function), re.MULTILINE)
        for parameter in inspect.signature(function).parameters.values():
            if parameter.name != "self":
                assert parameter.name in described
                assert str(parameter.annotation) not in ("typing.Any", str(parameter.empty))


def test_the_reference_page_is_current():
    assert reference["PAGE"].read_text("utf-8") == reference["page"](), "run python docs/build_reference.py"


@pytest.mark.parametrize("task", ["Classifier", "Regressor"])
@pytest.mark.parametrize("family", ["RandomForest", "ExtraTrees", "DecisionTree"])
def test_constructors_start_with_scikit_learns_parameters_in_order(family, task):
    peer = getattr(sklearn.tree if family == "DecisionTree" else sklearn.ensemble, family + task)
    ours, theirs = (list(inspect.signature(kind).parameters) for kind in (getattr(fastrf, family + task), peer))
    assert ours[: len(theirs)] == theirs
