"""Write reference.md from the docstrings of the public names: `python docs/build_reference.py`."""

import inspect
import re
import textwrap
from pathlib import Path

import fastrf
from fastrf.analysis import dependence, importance, report, tuning
from fastrf.estimators.glossary import SHARED_ENTRIES
from fastrf.estimators.tree_view import TreeView
from fastrf.model.curves import StepFunction
from fastrf.proximity import matrix, prototypes

PAGE = Path(__file__).with_name("reference.md")
RESULTS = [
    report.OOBReport,
    importance.Importance,
    tuning.Tuning,
    dependence.Dependence,
    prototypes.Prototypes,
    matrix.ProximityMatrix,
    StepFunction,
    TreeView,
]
INTRODUCTION = """# Reference

Built from the docstrings by `python docs/build_reference.py`. A parameter that is not described under its name is among
the [shared ones](#shared-parameters). A method is described at the first class that has it."""


def place_of(name):
    """Estimators of one kind stand together, and the forests come first."""
    module = getattr(fastrf, name).__module__
    return "random_forests" not in module, ".estimators." not in module, module, name


def public_names():
    """Each documented class and function, by the name that users write."""
    names = {name: getattr(fastrf, name) for name in sorted(fastrf.__all__, key=place_of)}
    for module in fastrf.plot, fastrf.dask, fastrf.embed, fastrf.information, fastrf.datasets:
        names |= {f"{module.__name__.removeprefix('fastrf.')}.{name}": getattr(module, name) for name in module.__all__}
    return names | {result.__name__: result for result in RESULTS}


def members_of(kind):
    """The methods and properties that fastrf itself defines."""
    for name in dir(kind):
        member = inspect.getattr_static(kind, name)
        function = getattr(member, "fget", None) or getattr(member, "func", None) or getattr(kind, name, None)
        if name[0] != "_" and inspect.isfunction(function) and function.__module__.startswith("fastrf."):
            yield name, inspect.unwrap(function), not callable(getattr(kind, name))


def call_of(name, thing):
    signature = inspect.signature(thing)
    parameters = [each.replace(annotation=each.empty) for each in signature.parameters.values() if each.name != "self"]
    return textwrap.fill(f"{name}{inspect.Signature(parameters)}", 116, subsequent_indent="    ")


def as_markdown(docstring):
    """Each entry of a NumPy-style section becomes an item of a list."""
    text = re.sub(r"^(\S.*)((?:\n    .*)+)", as_item, docstring, flags=re.MULTILINE)
    text = re.sub(r"^Parameters\n-+(\n|$)", "", text, flags=re.MULTILINE)
    return re.sub(r"^(\w+)\n-{3,}$", r"\1:\n", text, flags=re.MULTILINE).strip()


def as_item(entry):
    name, _, kind = entry[1].partition(" : ")
    return f"- `{name}`{f' ({kind})' if kind else ''}: {' '.join(entry[2].split())}"


def described(thing):
    lines = inspect.getdoc(thing) + "\n"
    for entry in SHARED_ENTRIES.values():
        lines = lines.replace(f"\n{entry}\n", "\n")
    return re.sub(r"\n{3,}", "\n\n", as_markdown(lines))


def page():
    parts, seen = [INTRODUCTION], set()
    for name, thing in public_names().items():
        parts.append(f"## `{name}`")
        if thing not in RESULTS and thing is not fastrf.DataWarning:
            parts.append(f"```text\n{call_of(name, thing)}\n```")
        parts.append(described(thing))
        inherited = []
        for member, function, is_property in members_of(thing) if inspect.isclass(thing) else ():
            if function in seen:
                inherited.append(f"`{member}`")
            else:
                parts.append(f"**`{member if is_property else call_of(member, function)}`** {described(function)}")
            seen.add(function)
        if inherited:
            parts.append(f"As above: {', '.join(inherited)}.")
    return "\n\n".join([*parts, "## Shared parameters", as_markdown("\n".join(SHARED_ENTRIES.values()))]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
