"""How many threads a large call may use."""

from __future__ import annotations

import math
import operator
import os
from functools import cache

MOST_THREADS = 1024
CGROUP_ROOT = "/sys/fs/cgroup"

_chosen: int | None = None


def set_num_threads(n: int | None) -> None:
    """Let large calls use `n` threads, in the whole process. None restores the default."""
    global _chosen
    if n is not None and not 1 <= operator.index(n) <= MOST_THREADS:
        raise ValueError(f"The number of threads must be from 1 to {MOST_THREADS}; got {n}.")
    _chosen = None if n is None else operator.index(n)


def get_num_threads() -> int:
    """The most threads that a call would use now.

    That is the number given to `set_num_threads`, or else the CPUs that the process
    may use, capped by ``OMP_NUM_THREADS``.
    """
    if _chosen is not None:
        return _chosen
    if hasattr(os, "sched_getaffinity"):
        n_cpus = len(os.sched_getaffinity(0))
    else:
        n_cpus = os.cpu_count() or 1
    # OpenMP allows a list, with one count for each level of nesting.
    cap = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if cap.isdecimal() and int(cap) > 0:
        n_cpus = min(n_cpus, int(cap))
    return min(n_cpus, _container_cpus(CGROUP_ROOT))


@cache
def _container_cpus(root: str) -> int:
    """The CPU quota of a Linux container, under cgroups version 2 or 1."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        words = []
        try:
            for name in names:
                with open(os.path.join(root, name), encoding="ascii") as file:
                    words += file.read().split()
        except OSError:
            continue
        if words and words[0].isdecimal():
            return max(1, math.ceil(int(words[0]) / int(words[1])))
    return MOST_THREADS
