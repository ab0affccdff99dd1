"""Choosing the kernels for this CPU, once, at import."""

from cpython.pycapsule cimport PyCapsule_GetPointer

import os
from importlib import import_module

cdef extern from "cpu.h":
    const char* BUILT_TARGETS
    const char* BUILT_VERSION
    bint cpu_has_avx2()
    bint cpu_has_avx512()
    bint cpu_has_avx512vnni()

version = BUILT_VERSION.decode()
available_targets = tuple([
    name
    for name, runs in [
        ("baseline", True), ("avx2", cpu_has_avx2()), ("avx512", cpu_has_avx512()),
        ("avx512vnni", cpu_has_avx512vnni()),
    ]
    if runs and name in BUILT_TARGETS.decode().split()
])
target = os.environ.get("FASTGNB_TARGET") or available_targets[len(available_targets) - 1]
if target not in available_targets:
    raise ImportError(
        f"FASTGNB_TARGET is {target!r}, but this CPU and build can run only "
        f"{', '.join(available_targets)}."
    )

kernels = import_module("fastgnb._core.kernels_" + target)
learning = <const LearningKernels*>PyCapsule_GetPointer(kernels.learning_table, "fastgnb.learning")
scoring = <const ScoringKernels*>PyCapsule_GetPointer(kernels.scoring_table, "fastgnb.scoring")
n_lanes = lanes = kernels.lanes
