"""All the arithmetic, built once for each instruction set and reached through two tables.

The files are included as text, so that the C compiler inlines the vector operations.
"""

from cpython.pycapsule cimport PyCapsule_New
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, M_LN2, M_LOG2E, M_SQRT2, NAN
from libc.math cimport fabs
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from interface.tables cimport (
    BIT, BOOL, FLOAT32, FLOAT64, INT8, INT16, INT32, INT64, PAD, UINT16, UINT32, UINT64, Column,
    Kind, Table, is_row_major, padded,
)

include "vectors.pxi"
include "pairs.pxi"
include "widening.pxi"
include "windows.pxi"
include "tiles.pxi"
include "learning.pxi"
include "scoring.pxi"

lanes = LANES
