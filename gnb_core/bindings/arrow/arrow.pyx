"""Arrow's C data interface: its types, columns and streams."""

cimport numpy as cnp

cnp.import_array()

include "decimals.pxi"
include "columns.pxi"
include "stream.pxi"
