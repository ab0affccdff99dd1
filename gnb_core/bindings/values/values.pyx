"""From the values that users hold to numbers, levels and classes."""

cimport numpy as cnp

cnp.import_array()

include "scalars.pxi"
include "sequences.pxi"
include "classes.pxi"
include "levels.pxi"
include "objects.pxi"
include "numbering.pxi"
