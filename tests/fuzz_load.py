"""Damage model files, seal them again, and check that each one loads and predicts, or raises ValueError.

`python tests/fuzz_load.py -max_total_time=600` runs this under atheris, which follows the coverage of the Python code.
Other arguments go to libFuzzer too. The tests run a few seeded cases without atheris.
"""

import json
import random
import struct
import sys
import tempfile
import warnings
import zlib
from contextlib import suppress
from pathlib import Path

SAVED = sorted((Path(__file__).parent / "saved").glob("*/*.fastrf"))
HEADER_START = 20
ODD_VALUES = [
    None,
    True,
    -1,
    0,
    1,
    2,
    7,
    2**31,
    10**12,
    10**30,
    0.5,
    1e308,
    float("nan"),
    "",
    "gini",
    "<f8",
    "|O",
    "<U99999999",
    "load",
    [],
    [0],
    [1, 1],
    {},
    {"tuple": []},
]


def split(content):
    """The parsed header, and the arrays."""
    header, size = json.JSONDecoder().raw_decode(content[HEADER_START:-4].decode("latin-1"))
    return header, content[HEADER_START + size : -4]


def sealed(content):
    """With the right header size and checksum, so that the damage reaches the code behind them."""
    with suppress(ValueError, RecursionError):
        size = len(content) - HEADER_START - 4 - len(split(content)[1])
        content = content[:12] + struct.pack("<Q", size) + content[HEADER_START:]
    return content[:-4] + struct.pack("<I", zlib.crc32(content[:-4]))


def places_in(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places_in(node[key])


def mutated(content, rng):
    """With one value of the header replaced or removed, or some bytes of the arrays changed."""
    header, body = split(content)
    places, body = list(places_in(header)), bytearray(body)
    (node, key), (other_node, other_key), choice = rng.choice(places), rng.choice(places), rng.randrange(6)
    if choice == 0:
        del node[key]
    elif choice == 1:
        node[key] = json.loads(json.dumps(other_node[other_key]))
    elif choice == 2 and isinstance(node[key], int):
        node[key] += rng.choice([-1, 1])
    elif choice < 4 or not body:
        node[key] = rng.choice(ODD_VALUES)
    else:
        for _ in range(rng.choice([1, 1, 4])):
            body[rng.randrange(len(body))] = rng.choice([0, 1, 2, 10, 127, 255, rng.randrange(256)])
    return content[:HEADER_START] + json.dumps(header).encode() + bytes(body) + bytes(4)


def check(content, path):
    """Says whether it predicted."""
    import numpy as np
    import pandas as pd

    import fastrf

    path.write_bytes(sealed(content))
    with warnings.catch_warnings(action="ignore"), suppress(ValueError):
        estimator = fastrf.load(path)
        X = pd.read_csv(SAVED[0].parent / "rows.csv", parse_dates=["noise"])
        if estimator.n_features_in_ != X.shape[1]:
            X = np.zeros((20, min(estimator.n_features_in_, 1000)))
        for name in "predict", "predict_proba", "score_samples", "transform", "apply":
            for rows in (X[:2], X) if hasattr(estimator, name) else ():
                getattr(estimator, name)(rows)
        return True
    return False


def main():
    import atheris

    with atheris.instrument_imports(include=["fastrf"]):
        import fastrf.files  # noqa: F401

    def mutate(content, max_size, seed):
        rng = random.Random(seed)
        with suppress(ValueError, TypeError, IndexError, RecursionError):  # the header is no longer JSON
            if rng.random() < 0.8:
                return mutated(content, rng)[:max_size]
        return atheris.Mutate(content, max_size)

    with tempfile.TemporaryDirectory() as corpus, tempfile.TemporaryDirectory() as folder:
        for path in SAVED:
            Path(corpus, f"{path.parent.name}-{path.name}").write_bytes(path.read_bytes())
            assert check(path.read_bytes(), Path(folder, "model"))  # and compiles, before the clock starts

        def try_one(content):
            check(content, Path(folder, "model"))

        limits = ["-timeout=20", "-rss_limit_mb=2000", "-max_len=100000", f"-artifact_prefix={tempfile.gettempdir()}/"]
        atheris.Setup([sys.argv[0], *limits, *sys.argv[1:], corpus], try_one, custom_mutator=mutate)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
