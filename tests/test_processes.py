"""Threads, forks, Ctrl-C, the cache, and what imports what."""

import os
import pickle
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest

import fastrf
from fastrf.fitting import threads
from fastrf_kernels import Predictor
from fastrf_kernels.compile import cache
from fastrf_kernels.parallel import tasks as kernel_threads
from samples import forest_for, numbers, same_trees

FIT = """
import numpy as np
from fastrf import RandomForestClassifier
X = np.random.default_rng(0).normal(size=(3000, 12))
def fit(): return RandomForestClassifier(20, random_state=0).fit(X, X[:, 0] > 0).predict_proba(X)
"""
ONE_KERNEL = """
from fastrf_kernels.sampling.bags import Sampling, bag_copies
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
@pytest.mark.parametrize(
    ("estimator", "rows"),
    [
        ("RandomForestClassifier(2_000, max_features=None)", "X, np.arange(200_000) % 2"),
        ("DecisionTreeClassifier()", "X[:25_000], np.arange(25_000)"),
    ],
)
def test_ctrl_c_stops_a_long_fit(estimator, rows):
    script = f"""
import signal
from fastrf import DecisionTreeClassifier
signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background inherits it as ignored
fit()
X = np.random.default_rng(0).normal(size=(200_000, 12))
forest = {estimator}
print(flush=True)
try:
    forest.fit({rows})
except KeyboardInterrupt:
    assert not hasattr(forest, "classes_")
    print("stopped", flush=True)
"""
    process = start(FIT + script)
    try:
        process.stdout.readline()
        time.sleep(1.5)
        process.send_signal(signal.SIGINT)
        printed, errors = process.communicate(timeout=45)  # the whole fit would take many minutes
        assert printed == "stopped\n"
        assert ("25,000 classes in 25,000 rows" in errors) == ("Tree" in estimator)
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


@pytest.mark.parametrize("compiler", ["", "public"])
def test_a_read_only_cache_is_loaded_and_is_not_retried(compiler, tmp_path):
    """Permissions do not bind root, so a hook refuses each write, as a container's read-only root would."""
    read_only = """
import os, sys
refused = []
def refuse(event, arguments):
    if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
        refused.append(arguments[0])
        raise PermissionError(arguments[0])
sys.dont_write_bytecode = True
sys.addaudithook(refuse)
import tempfile
tempfile._os = type(os)("os")  # on Windows it would go on trying other names
vars(tempfile._os).update(vars(os), name="nt")
"""
    script, environment = read_only + ONE_KERNEL, {"NUMBA_CACHE_DIR": str(tmp_path), "FASTRF_COMPILER": compiler}
    assert "compiling" in finish(start(script + "assert len(refused) == 1", **environment))
    finish(start(ONE_KERNEL, **environment))
    assert finish(start(script, **environment)) == ""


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
from fastrf_kernels.compile import cache
read, names = cache.read, []
cache.read = lambda name: names.append(name) or read(name)
fit()
optional = "analysis", "sweep", "general", "sparse", "categories", "level_scores", "adapt", "monotonic", "best_first"
assert names and not [name for name in names if set(name.split(".")) & set(optional)], names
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


def test_more_threads_than_there_are_change_nothing(tmp_path):
    X, y = numbers(3000)
    forest = forest_for(3, 100).fit(X, y)
    many = np.tile(X, (100, 1))
    assert np.array_equal(Predictor(forest._model.arrays).average(many, 64)[:3000], forest.predict_proba(X))
    script = f"""
import pickle, fastrf
from samples import forest_for, numbers
X, y = numbers(3000)
proximity = fastrf.Proximity(forest_for(3, 100).fit(X, y), X)
open({str(tmp_path / "pickle")!r}, "wb").write(pickle.dumps((proximity, proximity.outliers(y))))
"""
    finish(start(script, NUMBA_NUM_THREADS="4", PYTHONPATH=os.path.dirname(__file__)))
    proximity, scores = pickle.loads((tmp_path / "pickle").read_bytes())
    assert np.array_equal(proximity.outliers(y), scores)


def test_an_exception_in_a_thread_reaches_the_caller(monkeypatch):
    X, y = numbers(3000)
    forest = forest_for(3, verbose=1, n_jobs=2).fit(X, y)
    monkeypatch.setattr(type(kernel_threads._work), "__call__", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        fastrf.shap_values(forest, X[:100], verbose=1)


def test_a_thread_that_outlives_the_script():
    script = """
import sys, threading, time
def train():
    while threading.main_thread().is_alive():
        time.sleep(0.01)
    print("fitted", fit().shape, file=sys.stderr)
threading.Thread(target=train).start()
"""
    assert "fitted (3000, 2)" in finish(start(FIT + script))


PRANGE = """
import numba, numpy as np
@numba.njit(parallel=True, nogil=True)
def busy(x):
    total = 0.0
    for i in numba.prange(len(x)):
        total += x[i]
    return total
busy(np.ones(9))
"""


@posix_only
def test_a_forked_child_imports_fastrf_after_its_parent_ran_prange():
    script = f"""
import os
if (child := os.fork()) == 0:
    exec({FIT!r})
    fit()
    os._exit(0)
assert os.waitpid(child, 0)[1] == 0
"""
    finish(start(PRANGE + script))


def test_a_fit_beside_another_threads_prange():
    script = """
import threading
done = threading.Event()
def keep_busy():
    while not done.is_set():
        busy(np.ones(100_000))
threading.Thread(target=keep_busy).start()
try:
    for _ in range(10):
        fit()
finally:
    done.set()
"""
    finish(start(FIT + PRANGE + script, NUMBA_THREADING_LAYER="workqueue"))


def test_the_host_may_still_choose_its_start_method():
    finish(start(FIT + "fit()\nimport multiprocessing\nmultiprocessing.set_start_method('spawn')"))


def test_thread_limits_are_honoured(monkeypatch):
    def limited():
        numba.set_num_threads(1)
        return threads.thread_count(None), threads.thread_count(-1)

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(limited).result() == (1, 1)
    monkeypatch.setattr(threads.joblib, "cpu_count", lambda: 1)  # which reads a container's quota
    monkeypatch.setattr(threads, "_usable_cores", threads._usable_cores.__wrapped__)
    assert (threads.thread_count(None), threads.thread_count(2)) == (1, 2)


@pytest.mark.parametrize("compiler", ["", "public"])
def test_it_works_with_jit_disabled_and_a_cold_cache(compiler, tmp_path):
    script = """
from fastrf_kernels import Bags, Sampling, tree_seeds
assert Bags(Sampling.uniform(50, 50), tree_seeds(0, 0, 4)).out_of_bag_bits(threads=2).any()
"""
    finish(start(script, NUMBA_DISABLE_JIT="1", FASTRF_COMPILER=compiler, NUMBA_CACHE_DIR=str(tmp_path)))


def test_the_cache_key_covers_the_interpreter_and_numbas_options(monkeypatch):
    keys = {cache.folders.__wrapped__()[0]}
    for owner, name, value in (
        (numba.config, "OPT", 0),
        (cache.sysconfig, "get_config_var", lambda _: ".cpython-314t.so"),
    ):
        monkeypatch.setattr(owner, name, value)
        keys.add(cache.folders.__wrapped__()[0])
    assert len(keys) == 3


def test_the_cache_key_covers_sources_in_a_zip_file(tmp_path):
    script = """
import sys
from fastrf_kernels.compile import cache
print(cache.folders()[0].name, cache.__file__, file=sys.stderr)
"""
    copy = shutil.copytree(
        cache.PACKAGE, tmp_path / "source/fastrf_kernels", ignore=shutil.ignore_patterns("__pycache__")
    )
    printed = set()
    for addition in "", "# an upgrade":
        (copy / "scalars.py").write_text((cache.PACKAGE / "scalars.py").read_text("utf-8") + addition, "utf-8")
        printed.add(finish(start(script, PYTHONPATH=shutil.make_archive(tmp_path / "package", "zip", copy.parent))))
    assert [".zip" in line for line in printed] == [True, True]
