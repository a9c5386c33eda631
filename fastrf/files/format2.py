"""Turn a document of format 2 into one of format 3, which only adds fields."""

from typing import Any

from .container import Record

# For each kind of record, a field that only it has, and the new ones with the values that describe an older model.
_ADDED: dict[str, dict[str, Any]] = {
    "stratum_stop": {"within_groups": None},
    "zoned": {"originals": {}, "span": None, "has_nanoseconds": False, "example": None},
}


def migrated(node: Any) -> Any:
    """Any part of the document, in place."""
    if isinstance(node, Record):
        for field in _ADDED.keys() & node.keys():
            node.update(_ADDED[field])
        if isinstance(node.get("model"), Record):
            node["model"]["task"] = _task_of(node["model"], keeps_rows="targets" in node)
    for part in node.values() if isinstance(node, Record) else node if isinstance(node, list) else ():
        migrated(part)
    return node


def _task_of(model: Record, keeps_rows: bool) -> str:
    if model["classes"]:
        return "classes"
    return "survival" if model["criterion"] == "log_rank" else "quantiles" if keeps_rows else "numbers"
