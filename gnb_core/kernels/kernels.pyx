"""All the arithmetic, built once for each instruction set and reached through two tables.

The files are included as text, so that the C compiler inlines the vector operations. Each lists the
files that it uses, which all come before it. Start at learn_dense.pxi and predict_dense.pxi.
"""

from cpython.pycapsule cimport PyCapsule_New
from libc.float cimport DBL_EPSILON, DBL_MAX, DBL_MIN, FLT_EPSILON, FLT_MAX
from libc.math cimport INFINITY, M_LN2, M_LOG2E, M_SQRT2, NAN
from libc.math cimport expm1, fabs, frexp, isfinite, ldexp, rint, sqrt
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from interface.learning cimport (
    ALL_CLASSES, CAPPED, CLASS_BY_CLASS, MEAN, MEAN_LOW, MOST_HISTOGRAM_CELLS, MOST_WINDOW_ROWS,
    N_PLANES, OWN, OWN_WITHIN, JOINED_AT_ONCE, ROW_BY_ROW, VARIANCE, WEIGHT, WEIGHT_LOW, WITHIN,
    ClassRows, CodedRows, DensityArrays, Interrupted, LearningKernels, LearningPlan, LearningTask,
    MomentArrays, Smoothing, n_parents,
)
from interface.scoring cimport (
    BY_ENTRY, BY_ROW, BY_SCREEN, BY_TILE, EVIDENCE, JOINT, LABEL, LOG_PROBA, N_SPARSE_PLANES, PROBA,
    SPARSE_HALF_PRECISION, SPARSE_HALF_PRECISION_LOW, SPARSE_MEAN, Coefficients, DeficitRatio,
    GapCoefficients, Gaussians, LevelTable, Mode, Output, Route, ScoringKernels, Screen,
    ScreenClass, SparseCoefficients,
)
from interface.tables cimport (
    BIT, BOOL, FLOAT32, FLOAT64, INT16, INT32, INT64, INT8, PAD, UINT16, UINT32, UINT64, BinEdges,
    Column, Kind, Span, SparseTable, Table, bin_of, bit_at, is_row_major, padded, round_down,
)

include "common/vectors.pxi"
include "common/floats.pxi"
include "common/pairs.pxi"
include "common/reading.pxi"
include "common/bins.pxi"

include "learning/moments.pxi"
include "learning/smoothing.pxi"
include "learning/runs.pxi"
include "learning/chains.pxi"
include "learning/learn_dense.pxi"
include "learning/learn_sparse.pxi"
include "learning/counting.pxi"

include "predicting/workspace.pxi"
include "predicting/bounds.pxi"
include "predicting/calibration.pxi"
include "predicting/error_bounds.pxi"
include "predicting/coefficients.pxi"
include "predicting/levels.pxi"
include "predicting/careful.pxi"
include "predicting/results.pxi"
include "predicting/predict_row.pxi"
include "predicting/predict_sparse.pxi"
include "predicting/band_costs.pxi"
include "predicting/band_results.pxi"
include "predicting/screen_costs.pxi"
include "predicting/shared_costs.pxi"
include "predicting/screen_ranks.pxi"
include "predicting/screen_refining.pxi"
include "predicting/screen_labels.pxi"
include "predicting/screen_probabilities.pxi"
include "predicting/screen.pxi"
include "predicting/predict_dense.pxi"

cdef LearningKernels learning
learning.copy_padded_row = copy_padded_row
learning.learn_scratch = learn_scratch
learning.learn = learn
learning.merge_row = merge_row
learning.learn_sparse_scratch = learn_sparse_scratch
learning.learn_sparse = learn_sparse
learning.find_bins = find_bins
learning.histogram = histogram
learning.to_shares_and_costs = to_shares_and_costs
learning.scale_class = scale_class
learning.merge_class = merge_class
learning.in_range = in_range
learning.smooth = smooth
learning_table = PyCapsule_New(&learning, "fastgnb.learning", NULL)

cdef ScoringKernels scoring
scoring.prepare = prepare
scoring.prepare_gaps = prepare_gaps
scoring.prepare_sparse = prepare_sparse
scoring.has_zero_means = has_zero_means
scoring.suits_screen = suits_screen
scoring.prepare_screen = prepare_screen
scoring.screen_pays = screen_pays
scoring.predict_scratch = predict_scratch
scoring.predict = predict
scoring.share_costs = share_costs
scoring.screen_rows = SCREEN_ROWS
scoring.predict_sparse = predict_sparse
scoring.feature_excesses = feature_excesses
scoring_table = PyCapsule_New(&scoring, "fastgnb.scoring", NULL)

lanes = LANES
