"""Machine code on disk: one checksummed file per kernel, written atomically.

Numba's own cache misses edits to helpers in other files, raises without a writable folder and shares an
unlocked index between processes.
"""

import functools
import hashlib
import importlib.resources
import inspect
import os
import sys
import sysconfig
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.resources.abc import Traversable
from pathlib import Path

import llvmlite
import numba

from .checks import CHECKED
from .processor import processor_features, processor_name

PACKAGE = Path(__file__).parent.parent
_COMPILER_OPTIONS = "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "ENABLE_AVX", "BOUNDSCHECK", "DEBUGINFO_DEFAULT"


@functools.cache
def folders() -> list[Path]:
    """Where code is looked for, in order. It is written to the first that allows it."""
    digest = hashlib.sha256(repr(_environment()).encode())
    for source in _sources(importlib.resources.files(__name__.partition(".")[0])):
        digest.update(source)
    chosen = numba.config.CACHE_DIR
    roots = [Path(chosen)] if chosen else [PACKAGE / "__pycache__", _user_folder()]
    return [root / f"fastrf-{digest.hexdigest()[:16]}" for root in roots]


def _user_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "fastrf")


def key_of_outside_code(*functions: Callable[..., object]) -> str:
    """A digest of the files that define any of the functions outside this package, such as a user's criterion."""
    outside = sorted(
        {function.__module__ for function in functions if not function.__module__.startswith(PACKAGE.name)}
    )
    return "".join(f".{zlib.crc32(inspect.getsource(sys.modules[module]).encode()):08x}" for module in outside)


def _environment() -> tuple[object, ...]:
    """All that shapes the machine code, besides our sources."""
    python = sys.implementation.cache_tag, sysconfig.get_config_var("EXT_SUFFIX"), object.__basicsize__
    options = [repr(getattr(numba.config, name, None)) for name in _COMPILER_OPTIONS]
    return (
        python,
        numba.__version__,
        llvmlite.__version__,
        options,
        CHECKED,
        processor_name(),
        sorted(processor_features()),
    )


def _sources(folder: Traversable) -> Iterator[bytes]:
    """The package may be in a zip file, or shipped as bytecode alone."""
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.name.endswith((".py", ".pyc")):
            yield entry.read_bytes()
        elif entry.is_dir() and entry.name != "__pycache__":
            yield from _sources(entry)


def read(name: str) -> bytes | None:
    """The bytes stored under a name, or None if they are absent or damaged."""
    for folder in folders():
        with suppress(OSError):
            stored = (folder / name).read_bytes()
            if len(stored) > 4 and stored[:4] == _checksum(stored[4:]):
                return stored[4:]
    return None


def write(name: str, content: bytes) -> None:
    """Store bytes if any folder is writable. If none is, the next process compiles again."""
    for folder in folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            partial = folder / uuid.uuid4().hex  # where it may not write, `tempfile` on Windows tries 2^31 names
            with partial.open("xb") as file:
                file.write(_checksum(content) + content)
            partial.chmod(0o644)
            partial.replace(folder / name)
            return


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4, "little")
