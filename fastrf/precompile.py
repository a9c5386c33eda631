"""Fill the kernel cache, as a container build would: `python -m fastrf.precompile`.

The cache belongs to the processor that it was compiled for. Set NUMBA_CPU_NAME and NUMBA_CPU_FEATURES alike at build
time and at run time if the two machines differ.
"""

from fastrf_kernels.precompile import compile_everything

if __name__ == "__main__":
    print(f"Kernels are in {compile_everything()}")
