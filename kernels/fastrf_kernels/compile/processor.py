"""The processor that Numba compiles for."""

import functools

import numba
from llvmlite import binding


def processor_name() -> str:
    return f"{binding.get_process_triple()} {numba.config.CPU_NAME or binding.get_host_cpu_name()}"


@functools.cache
def processor_features() -> frozenset[str]:
    listed = numba.config.CPU_FEATURES
    if listed is not None:
        return frozenset(name[1:] for name in listed.split(",") if name.startswith("+"))
    present = {name for name, is_present in binding.get_host_cpu_features().items() if is_present}
    return frozenset(name for name in present if numba.config.ENABLE_AVX or not name.startswith("avx"))


def has_feature(name: str) -> bool:
    return name in processor_features()
