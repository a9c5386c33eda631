"""Results that are tables."""

import html
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

_ROWS_SHOWN = 60


class Tabular:
    def _columns(self) -> dict[str, Any]:
        raise NotImplementedError

    def to_frame(self) -> "pd.DataFrame":
        """The result as a pandas frame."""
        import pandas as pd

        return pd.DataFrame(self._columns()).infer_objects()

    def __repr__(self) -> str:
        columns = self._columns()
        n_rows = len(next(iter(columns.values())))
        texts = [[str(name), *map(_text, column[:_ROWS_SHOWN])] for name, column in columns.items()]
        lines = [
            "  ".join(cell.rjust(max(map(len, column))) for cell, column in zip(row, texts)) for row in zip(*texts)
        ]
        return "\n".join(lines + [f"and {n_rows - _ROWS_SHOWN:,} more rows"] * (n_rows > _ROWS_SHOWN))

    def _repr_html_(self) -> str:
        columns = self._columns()
        n_rows = len(next(iter(columns.values())))
        rows = [_row("td", cells) for cells in zip(*(column[:_ROWS_SHOWN] for column in columns.values()))]
        more = f"<p>and {n_rows - _ROWS_SHOWN:,} more rows</p>" if n_rows > _ROWS_SHOWN else ""
        return f"<table><thead>{_row('th', columns)}</thead><tbody>{''.join(rows)}</tbody></table>{more}"


def _text(cell: object) -> str:
    return f"{cell:.4g}" if isinstance(cell, float) else str(cell)


def _row(tag: str, cells: Any) -> str:
    texts = (html.escape(_text(cell)) for cell in cells)
    # A notebook would read text between dollar signs as mathematics, unless they are in different elements.
    return "<tr>" + "".join(f"<{tag}>{text.replace('$', '<span>$</span>')}</{tag}>" for text in texts) + "</tr>"
