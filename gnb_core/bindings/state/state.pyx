"""The parts of an estimator's state that a call for one row needs."""

cimport numpy as cnp

cnp.import_array()

include "lock.pxi"
include "edits.pxi"
include "parameters.pxi"
include "current.pxi"
include "shortcuts.pxi"
