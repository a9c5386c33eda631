"""What the parameters that several public names share mean. Each is described once, here."""

import inspect
import re
from typing import TypeVar

Documented = TypeVar("Documented")

_SHARED = """
X : array, sparse matrix, frame, dict or list of dicts
    Rows by columns. A pandas, polars or Arrow table may hold text, categories, dates and missing values. A dict is one
    row.
y : array or series
    The target of each row, or rows by outputs.
sample_weight : array or None
    A weight for each row. A plain bootstrap draws the row in proportion to it; otherwise it scales the row.
x : array or series
    A value for each row. Each distinct one is a branch.
n_samples : int
    The number of rows to draw.
n_features : int
    The number of columns.
labels : array or None
    A class, cluster or quantity for each row, to colour it by.
report : OOBReport
    The result of `fastrf.oob_report`.
groups : array, series or None
    The group of each row, such as its customer. Bags then draw whole groups, and out-of-bag results speak of new ones.
check_input : bool
    Ignored: input is always checked. scikit-learn's ensembles pass it.
forest : fastrf forest
    A fitted forest.
ax : matplotlib Axes or None
    Where to draw; by default, a new figure.
n_estimators : int
    The number of trees.
criterion : str
    What a split lowers. For classes: "gini", "entropy", "log_loss" or "gain_ratio". For numbers: "squared_error",
    "absolute_error" or "poisson".
splitter : "best" or "random"
    Whether each candidate feature offers its best cut, or a random one.
max_depth : int or None
    The most splits on a path from the root to a leaf.
min_samples_split : int or float
    The fewest distinct rows, or the least share of all rows, that a node needs to be split.
min_samples_leaf : int or float
    The fewest distinct rows, or the least share of all rows, in a leaf.
min_weight_fraction_leaf : float
    The least share of the tree's weight in a leaf.
max_features : int, float, "sqrt", "log2" or None
    The number or share of the features that are candidates in each node. None is all of them.
max_leaf_nodes : int or None
    Split the best nodes first, up to this many leaves.
min_impurity_decrease : float
    A split must lower the tree's weighted impurity by at least this.
bootstrap : bool
    Whether each tree grows on a random bag of the rows, or on all of them.
oob_score : bool, str or callable
    Whether to score each training row by the trees that did not see it. It may also be a scikit-learn scorer, by name
    or as an object, or a bare `metric(y, predicted)`.
n_jobs : int or None
    The number of threads. None and -1 are all that this process may use, and -2 is all but one.
random_state : int, RandomState or None
    The seed. An integer gives the same result each time, on any number of threads.
verbose : int
    1 shows a progress bar.
warm_start : bool
    Whether a fit adds trees to those already grown, up to `n_estimators`.
class_weight : dict, list of dicts, "balanced", "balanced_subsample" or None
    A factor on the weight of each class's rows. "balanced" gives each class the same total. In a forest,
    "balanced_subsample" does so within each bag.
ccp_alpha : float
    Prune each subtree that lowers the impurity by no more than this for each leaf that it adds.
max_samples : int, float or None
    The number of draws in a bag, or their share of the rows (or groups). None is as many as there are rows.
monotonic_cst : array, dict or None
    For each feature, or by name: 1 if the prediction may only rise with it, -1 if it may only fall, and otherwise 0.
    For two classes, the prediction is the second one's probability.
categorical_features : "from_dtype", names, positions or a mask
    Columns to treat as unordered categories, besides those of text or categorical type.
categorical_splits : "auto" or "exact"
    "auto" splits a column of over 8 levels by scores that each tree gives them, which rare levels cannot overfit.
    "exact" searches for the best subset of levels in every node.
sampling : "uniform", "stratified" or "balanced"
    Draw each bag from all rows; from each class, or each tenth of a numeric y, in proportion; or from each class down
    to the rarest one's size.
replace : bool
    Whether a bag may hold a row twice. If not, it has 0.632 of the rows, unless `max_samples` says otherwise.
voting : "soft" or "hard"
    Average the leaves' class shares, or give each tree one vote.
combined_features : int
    Above 1, split on random linear combinations of this many inputs (Forest-RC).
subspace : int, float or None
    The number or share of the features that each tree may use.
top_features : int
    Choose each split at random among this many best candidates.
feature_weights : array, dict or None
    Each feature's chance of being a candidate; 0 is never. A dict gives them by name, and the others have 1.
always_features : names, positions, a mask or None
    Features that are candidates in every node, besides the `max_features` that are drawn.
redraw_constant : bool
    Whether a drawn feature that is constant in the node is replaced. If not, a node whose draws are all constant is a
    leaf, as in Breiman's code.
standardize : bool
    Whether Forest-RC divides its inputs by their standard deviations.
initial_strategy : "median" or "mean"
    The rough fill of numbers that the rounds start from. Levels start from the commonest.
"""
_HEADING = "Parameters\n----------\n"
_SECTION = re.compile(r"^(?=\w[\w ]*\n-{3,}$)", re.MULTILINE)


def _entries(text: str) -> dict[str, str]:
    return {found[1]: found[0] for found in re.finditer(r"^(\w+) : .*(?:\n .*)*", text, re.MULTILINE)}


SHARED_ENTRIES = _entries(_SHARED)


def documented(thing: Documented) -> Documented:
    """Complete the Parameters section of a class's or function's docstring with the entries that it lacks."""
    if not thing.__doc__:  # Python was run with -OO
        return thing
    summary, *sections = _SECTION.split(inspect.cleandoc(thing.__doc__) + "\n")
    given = sections.pop(0) if sections and sections[0].startswith(_HEADING) else ""
    entries = SHARED_ENTRIES | _entries(given)
    function = thing.__init__ if isinstance(thing, type) else thing  # type: ignore[misc]
    names = [name for name in inspect.signature(function).parameters if name != "self"]  # type: ignore[arg-type]
    parameters = _HEADING + "\n".join(entries[name] for name in names)
    thing.__doc__ = "\n\n".join(part.strip() for part in (summary, parameters, *sections))
    return thing
