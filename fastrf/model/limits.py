"""How much memory an answer may take."""

BYTES_MAX = 4 * 2**30
BLOCK_CELLS = 1 << 24  # of what is held for each tree and row, or each row and time, on the way to it


class MemoryLimitError(MemoryError, ValueError):
    """A result would be larger than allowed."""


def require_room(what: str, n_bytes: float, remedy: str, most_bytes: float = BYTES_MAX) -> None:
    if n_bytes > most_bytes:
        raise MemoryLimitError(
            f"{what} would need {n_bytes / 1e9:,.1f} GB, over the limit of {most_bytes / 1e9:,.1f} GB; {remedy}"
        )
