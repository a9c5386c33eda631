"""Threads, forks, Ctrl-C, the cache, and what imports what."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from samples import forest_for, numbers, same_trees

FIT = """
import numpy as np
from fastrf import RandomForestClassifier
X = np.random.default_rng(0).normal(size=(3000, 12))
def fit(): return RandomForestClassifier(20, random_state=0).fit(X, X[:, 0] > 0).predict_proba(X)
"""
ONE_KERNEL = """
from fastrf_kernels.bags import Sampling, bag_copies
assert bag_copies(Sampling.uniform(50, 70), 1).sum() == 70
"""
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def start(script, **environment):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", script], env={**os.environ, **environment}, **pipes)


def finish(process):
    errors = process.communicate(timeout=240)[1]
    assert process.returncode == 0, errors
    return errors


def test_four_threads_fit_and_predict_at_once():
    X, y = numbers(3000)
    forest = forest_for(3).fit(X, y)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: (forest_for(3).fit(X, y), forest.predict_proba(X)), range(8)))
    assert all(same_trees(own, forest) and np.array_equal(shares, forest.predict_proba(X)) for own, shares in results)


@posix_only
@pytest.mark.parametrize("layer", ["default", "workqueue"])
def test_fit_fork_and_fit_again(layer):
    script = """
import os, threading
first = fit()
if (child := os.fork()) == 0:
    os._exit(0 if np.array_equal(fit(), first) else 1)
threads = [threading.Thread(target=fit) for _ in range(3)]
[thread.start() for thread in threads]
assert np.array_equal(fit(), first) and os.waitpid(child, 0)[1] == 0
"""
    finish(start(FIT + script, NUMBA_THREADING_LAYER=layer))


@posix_only
def test_ctrl_c_stops_a_long_fit():
    script = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background inherits it as ignored
fit()
X = np.random.default_rng(0).normal(size=(200_000, 12))
forest = RandomForestClassifier(2_000, max_features=None)
print(flush=True)
try:
    forest.fit(X, np.arange(200_000) % 2)
except KeyboardInterrupt:
    assert not hasattr(forest, "classes_")
    print("stopped", flush=True)
"""
    process = start(FIT + script)
    try:
        process.stdout.readline()
        time.sleep(1.5)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=15)[0] == "stopped\n"  # the whole fit would take many minutes
    finally:
        process.kill()


def test_cold_starts_at_once_then_a_damaged_cache(tmp_path):
    def run():
        return start(ONE_KERNEL, NUMBA_CACHE_DIR=str(tmp_path))

    messages = [finish(process) for process in [run() for _ in range(4)]]
    assert max(message.count("compiling") for message in messages) == 1
    assert finish(run()) == ""
    for size in 100, 0:
        for file in tmp_path.glob("*/*"):
            file.write_bytes(file.read_bytes()[:size])
        assert "compiling" in finish(run())


def test_nowhere_to_write_a_cache(tmp_path):
    (tmp_path / "file").touch()  # no user, not even root, can make a folder inside a file
    assert "compiling" in finish(start(ONE_KERNEL, NUMBA_CACHE_DIR=str(tmp_path / "file" / "cache")))


def test_kernels_need_only_numpy_and_numba():
    script = """
import importlib, pkgutil, sys
sys.modules.update(dict.fromkeys(["fastrf", "sklearn", "scipy", "narwhals", "tqdm"]))
import numpy as np, fastrf_kernels as kernels
for module in pkgutil.walk_packages(kernels.__path__, "fastrf_kernels."):
    importlib.import_module(module.name)
X = np.arange(40.0)[:, None]
forest = kernels.grow_forest(
    kernels.Inputs(X), kernels.Response((X > 19).astype(int), (2,)), kernels.Settings("gini", 1),
    kernels.Sampling.uniform(40, 40), kernels.tree_seeds(0, 0, 5),
)
assert kernels.Predictor(forest).average(X[[0, -1]]).tolist() == [[1, 0], [0, 1]]
"""
    finish(start(script))


def test_the_plain_path_loads_no_optional_kernel():
    script = """
import sys
from fastrf_kernels.runtime import cache
read, names = cache.read, []
cache.read = lambda name: names.append(name) or read(name)
fit()
assert names and not [name for name in names if ".options." in name or ".analysis." in name], names
assert not {"sklearn.ensemble", "sklearn.tree", "matplotlib", "dask"} & set(sys.modules)
"""
    finish(start(FIT + script))


def test_a_cached_caller_of_predict_row_allocates_nothing(tmp_path):
    (tmp_path / "caller.py").write_text("""
import numba
from fastrf.embed import predict_row
@numba.njit(cache=True)
def repeat(arrays, x, out, count):
    for _ in range(count):
        predict_row(arrays, x, out)
""")
    script = """
import sys
from caller import repeat
from numba.core.runtime import rtsys
forest, out, allocations = RandomForestClassifier(5).fit(X, X[:, 0] > 0), np.empty(2), []
for count in 1, 1, 1000:
    before = rtsys.get_allocation_stats().alloc if allocations else 0
    repeat(forest.arrays_, X[0], out, count)
    allocations.append(rtsys.get_allocation_stats().alloc - before)
assert allocations[1] == allocations[2] and np.array_equal(out, forest.predict_proba(X[:1])[0])
print("hits", sum(repeat.stats.cache_hits.values()), file=sys.stderr)
"""
    for hits in 0, 1:
        assert f"hits {hits}" in finish(start(FIT + script, PYTHONPATH=str(tmp_path), NUMBA_NRT_STATS="1"))


def test_progress_bar(capsys):
    forest_for(3, 17, verbose=1).fit(*numbers())
    assert "17/17" in capsys.readouterr().err
