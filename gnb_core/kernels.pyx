"""All the arithmetic, built once per instruction set and reached through `table`."""

from cpython.pycapsule cimport PyCapsule_New
from libc.float cimport DBL_EPSILON, DBL_MAX, DBL_MIN
from libc.math cimport INFINITY, M_LN2, M_LOG2E, M_SQRT2, NAN
from libc.math cimport fabs, frexp, isfinite, ldexp, log
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from interface cimport *

include "kernels/vectors.pxi"
include "kernels/pairs.pxi"
include "kernels/tiles.pxi"
include "kernels/moments.pxi"
include "kernels/learn.pxi"
include "kernels/coefficients.pxi"
include "kernels/careful.pxi"
include "kernels/predict_row.pxi"
include "kernels/predict_tile.pxi"
include "kernels/sparse.pxi"

cdef Kernels kernels
kernels.lanes = LANES
kernels.read_row = read_row
kernels.learn_scratch = learn_scratch
kernels.learn = learn
kernels.learn_row = learn_row
kernels.learn_sparse = learn_sparse
kernels.merge_class = merge_class
kernels.in_range = in_range
kernels.smooth = smooth
kernels.prepare = prepare
kernels.predict_scratch = predict_scratch
kernels.predict = predict
kernels.prepare_sparse = prepare_sparse
kernels.predict_sparse = predict_sparse
kernels.feature_excesses = feature_excesses

table = PyCapsule_New(&kernels, "fastgnb.kernels", NULL)
