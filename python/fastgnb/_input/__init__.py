"""From the containers that users hold to blocks, codes and a schema.

A new container needs a `Source` and a line in `readers._choose_reader`; see docs/architecture.md.
"""

from fastgnb._core.rows import LEVEL, NUMBER, UNDECIDED, Schema
from fastgnb._core.values import MOST_LEVELS, Classes, Levels, matrix_from_lists
from fastgnb._input.bad_values import bad_value_error
from fastgnb._input.contract import Block, Rules, Table
from fastgnb._input.label_sets import as_classes, locate, unite
from fastgnb._input.labels import MOST_CLASSES, Labels, read_label, read_labels
from fastgnb._input.libraries import any_lazy, is_lazy, is_sparse
from fastgnb._input.names import check_count, names_error
from fastgnb._input.sources import check_not_empty
from fastgnb._input.tables import read_row, read_table
from fastgnb._input.targets import split_targets, take_targets
from fastgnb._input.weights import read_weights

__all__ = [
    "LEVEL",
    "MOST_CLASSES",
    "MOST_LEVELS",
    "NUMBER",
    "UNDECIDED",
    "Block",
    "Classes",
    "Labels",
    "Levels",
    "Rules",
    "Schema",
    "Table",
    "any_lazy",
    "as_classes",
    "bad_value_error",
    "check_count",
    "check_not_empty",
    "is_lazy",
    "is_sparse",
    "locate",
    "matrix_from_lists",
    "names_error",
    "read_label",
    "read_labels",
    "read_row",
    "read_table",
    "read_weights",
    "split_targets",
    "take_targets",
    "unite",
]
