# The scoring kernels, and the table through which the runtime calls them.

from libc.float cimport DBL_EPSILON, DBL_MIN, FLT_EPSILON, FLT_MAX
from libc.math cimport expm1, frexp, isfinite, ldexp, log, rint, sqrt

from interface.scoring cimport (
    BY_ENTRY, BY_ROW, BY_SCREEN, BY_TILE, EVIDENCE, JOINT, LABEL, LOG_PROBA, N_SPARSE_PLANES, PROBA,
    SPARSE_MEAN, SPARSE_WEIGHT, SPARSE_WEIGHT_LOW, Coefficients, DeficitRatio, GapCoefficients,
    Gaussians, LevelTable, Mode, Output, Route, ScoringKernels, Screen, ScreenClass,
    SparseCoefficients,
)
from interface.tables cimport Span, SparseTable

include "float_vectors.pxi"
include "workspace.pxi"
include "error_bounds.pxi"
include "calibration.pxi"
include "coefficients.pxi"
include "levels.pxi"
include "careful.pxi"
include "results.pxi"
include "predict_row.pxi"
include "predict_sparse.pxi"
include "tile_costs.pxi"
include "tile_results.pxi"
include "screen_costs.pxi"
include "screen_integers.pxi"
include "screen_ranks.pxi"
include "screen_refining.pxi"
include "screen_probabilities.pxi"
include "screen.pxi"
include "shared_costs.pxi"
include "predict_tile.pxi"

cdef ScoringKernels scoring
scoring.prepare = prepare
scoring.prepare_gaps = prepare_gaps
scoring.prepare_sparse = prepare_sparse
scoring.has_zero_means = has_zero_means
scoring.suits_screen = suits_screen
scoring.prepare_screen = prepare_screen
scoring.screen_pays = screen_pays
scoring.route_scratch = route_scratch
scoring.predict_scratch = predict_scratch
scoring.predict = predict
scoring.share_costs = share_costs
scoring.screen_rows = SCREEN_ROWS
scoring.predict_sparse = predict_sparse
scoring.feature_excesses = feature_excesses
scoring_table = PyCapsule_New(&scoring, "fastgnb.scoring", NULL)
