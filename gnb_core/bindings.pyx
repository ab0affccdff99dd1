"""The Python face of the kernels: memory, threads and the paths for one row.

Its classes pickle only to reach Dask's workers; estimators pickle a versioned record.
"""

cimport cython
cimport numpy as cnp
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.mem cimport PyMem_RawFree, PyMem_RawMalloc
from cpython.pycapsule cimport PyCapsule_GetPointer
from cpython.ref cimport Py_XINCREF, PyObject
from cpython.time cimport monotonic
from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from interface cimport *

import os
from collections.abc import Mapping
from importlib import import_module
from threading import RLock, current_thread, main_thread

import numpy as np

from fastgnb._threads import get_num_threads

cnp.import_array()

include "bindings/dispatch.pxi"
include "bindings/memory.pxi"
include "bindings/threads.pxi"
include "bindings/blocks.pxi"
include "bindings/arrow.pxi"
include "bindings/python_rows.pxi"
include "bindings/factorize.pxi"
include "bindings/moments.pxi"
include "bindings/scorer.pxi"
include "bindings/shortcuts.pxi"
