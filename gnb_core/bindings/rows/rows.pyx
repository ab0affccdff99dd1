"""A model's features, and reading rows by them."""

cimport numpy as cnp

cnp.import_array()

include "records.pxi"
include "schema.pxi"
