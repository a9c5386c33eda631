"""With FASTRF_CHECKED=1, a kernel's failed assertion or stray access raises."""

import os
import subprocess
import sys

SCRIPT = """
import numpy as np, pytest
from fastrf_kernels.compile.checks import CHECKED
from fastrf_kernels.compile.kernel import step
from fastrf_kernels.compile.structs import Int32s, Struct
from fastrf_kernels.simd import lanes
from fastrf_kernels.simd.pointers import on_stack

class Job(Struct):
    cells: Int32s

@step
def touch(job: Job, written: int, loaded: int, stacked: int) -> None:
    if CHECKED:
        assert written != 7, "unlucky"
    job.cells[written] = lanes.total(lanes.load(job.cells + loaded))
    on_stack(4, np.int32)[stacked] = 1

memory = np.zeros(40, np.int32)
job = Job(cells=memory[10:30])
job.cells[:] = 1
touch(job, 19, 4, 3)
for places in (20, 0, 0), (-1, 0, 0), (0, 5, 0):
    with pytest.raises(IndexError, match="outside `cells`"):
        touch(job, *places)
with pytest.raises(IndexError, match="on the stack"):
    touch(job, 0, 0, 4)
with pytest.raises(AssertionError):
    touch(job, 7, 0, 0)
assert memory[29] == 16 and not memory[:10].any() and not memory[30:].any()
"""


def test_faults_in_a_kernel_raise(tmp_path):
    (tmp_path / "faulty.py").write_text(SCRIPT)
    environment = {**os.environ, "FASTRF_CHECKED": "1"}
    result = subprocess.run([sys.executable, tmp_path / "faulty.py"], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "unlucky" in result.stderr
