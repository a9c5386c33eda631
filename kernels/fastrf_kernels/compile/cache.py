"""Machine code on disk: one checksummed file per kernel, written atomically.

Numba's own cache misses edits to helpers in other files, raises without a writable folder and shares an
unlocked index between processes, so it is not used.
"""

import functools
import hashlib
import importlib.resources
import os
import sys
import sysconfig
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from importlib.resources.abc import Traversable
from pathlib import Path

import llvmlite
import numba
from numba.core.registry import cpu_target
from numba.misc.appdirs import user_cache_dir

PACKAGE = Path(__file__).parent.parent
_COMPILER_OPTIONS = "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "ENABLE_AVX", "BOUNDSCHECK", "DEBUGINFO_DEFAULT"


@functools.cache
def folders() -> list[Path]:
    """Where code is looked for, in order. It is written to the first that allows it."""
    digest = hashlib.sha256(repr(_environment()).encode())
    for source in _sources(importlib.resources.files(__name__.partition(".")[0])):
        digest.update(source)
    chosen = numba.config.CACHE_DIR
    roots = [Path(chosen)] if chosen else [PACKAGE / "__pycache__", Path(user_cache_dir("fastrf", False))]
    return [root / f"fastrf-{digest.hexdigest()[:16]}" for root in roots]


def _environment() -> tuple[object, ...]:
    """All that shapes the machine code, besides our sources."""
    python = sys.implementation.cache_tag, sysconfig.get_config_var("EXT_SUFFIX"), object.__basicsize__
    options = [repr(getattr(numba.config, name, None)) for name in _COMPILER_OPTIONS]
    processor = cpu_target.target_context.codegen().magic_tuple()
    return python, numba.__version__, llvmlite.__version__, options, processor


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
            with tempfile.NamedTemporaryFile(dir=folder, delete=False) as partial:
                partial.write(_checksum(content) + content)
            os.chmod(partial.name, 0o644)
            os.replace(partial.name, folder / name)
            return


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4, "little")
