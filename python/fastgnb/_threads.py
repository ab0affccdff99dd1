"""How many threads a large call may use."""

from __future__ import annotations

import math
import operator
import os
import sys
from collections.abc import Iterator
from functools import cache

from fastgnb._core.threads import openmp_setting

if sys.platform == "win32":
    import ctypes

    _kernel32 = ctypes.WinDLL("kernel32")

MOST_THREADS = 1024
CGROUP_ROOT = "/sys/fs/cgroup"
OWN_CGROUPS = "/proc/self/cgroup"
# Fewer values than this never get a second thread, and asking how many there are takes a while.
_LEAST_THREADED_VALUES = 20_000

_chosen: int | None = None


def set_num_threads(n: int | None) -> None:
    """Set how many threads large calls may use, in the whole process.

    Results have the same bits on any number of threads.

    Parameters
    ----------
    n : int or None
        From 1 to 1,024. None restores the default; see `get_num_threads`.

    Raises
    ------
    ValueError
        If `n` is out of that range.

    Examples
    --------
    >>> import fastgnb
    >>> fastgnb.set_num_threads(1)
    >>> fastgnb.get_num_threads()
    1
    >>> fastgnb.set_num_threads(None)
    """
    global _chosen
    if n is not None and not 1 <= operator.index(n) <= MOST_THREADS:
        raise ValueError(f"The number of threads must be from 1 to {MOST_THREADS}; got {n}.")
    _chosen = None if n is None else operator.index(n)


def get_num_threads() -> int:
    """Return the most threads that a call would use now.

    Returns
    -------
    int
        The number given to `set_num_threads`. By default, the least of three: the CPUs that
        the process may run on, ``OMP_NUM_THREADS``, and on Linux the CPU quota of its control
        group or of any group above that, rounded up. The quota is read only once.
    """
    if _chosen is not None:
        return _chosen
    openmp_cap = _openmp_cap(openmp_setting())
    return min(_allowed_cpus(), openmp_cap, _container_cpus(CGROUP_ROOT))


def threads_for(n_values: int) -> int:
    """The most threads for one pass over so many values."""
    return 1 if n_values < _LEAST_THREADED_VALUES else get_num_threads()


def _allowed_cpus() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    if sys.platform == "win32":
        this_process, own, system = ctypes.c_void_p(-1), ctypes.c_size_t(), ctypes.c_size_t()
        _kernel32.GetProcessAffinityMask(this_process, ctypes.byref(own), ctypes.byref(system))
        # A mask covers 64 CPUs at most, so it is the count only if it has been narrowed.
        if own.value != system.value:
            return own.value.bit_count()
    return os.cpu_count() or 1


@cache
def _openmp_cap(setting: bytes) -> int:
    # OpenMP allows a list, with one count for each level of nesting.
    first = setting.partition(b",")[0].strip()
    return int(first) if first.isdigit() and int(first) > 0 else MOST_THREADS


@cache
def _container_cpus(root: str) -> int:
    """The tightest CPU quota on this process, in the control groups mounted at `root`."""
    # Each line is "hierarchy:controllers:path". Version 2 names no controllers.
    lines = [line.split(":", 2) for line in _read(OWN_CGROUPS).split("\n")]
    paths = {line[1]: line[2] for line in lines if len(line) == 3}
    quotas = [_read(group, "cpu.max") for group in _groups(root, paths.get("", ""))]
    controllers = next((names for names in paths if "cpu" in names.split(",")), "cpu")
    for mount in {controllers, "cpu"}:
        quotas += [
            _read(group, "cpu.cfs_quota_us") + " " + _read(group, "cpu.cfs_period_us")
            for group in _groups(os.path.join(root, mount), paths.get(controllers, ""))
        ]
    return min(MOST_THREADS, *map(_as_cpus, quotas))


def _groups(mount: str, path: str) -> Iterator[str]:
    """The folders of a control group and of its ancestors."""
    names = [name for name in path.split("/") if name]
    # A container may have its own group mounted in place of the host's root.
    while names and (".." in names or not os.path.isdir(os.path.join(mount, *names))):
        del names[0]
    return (os.path.join(mount, *names[:depth]) for depth in range(len(names) + 1))


def _as_cpus(quota: str) -> int:
    """The CPUs in "microseconds period", where "max" or -1 microseconds is no limit."""
    numbers = [int(word) for word in quota.split() if word.isdecimal()]
    if len(numbers) != 2 or 0 in numbers:
        return MOST_THREADS
    return math.ceil(numbers[0] / numbers[1])


def _read(*path: str) -> str:
    try:
        with open(os.path.join(*path), "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""
