"""From the containers that users hold to blocks, codes and a schema.

A new container needs a `Source`, and a line in `containers._choose_reader`.
"""

from fastgnb._core.blocks import Labels
from fastgnb._core.rows import LEVEL, NUMBER, UNDECIDED, Schema
from fastgnb._core.values import (
    GAP_TEXTS,
    MOST_LEVELS,
    Classes,
    Levels,
    is_instance,
    matrix_from_lists,
)
from fastgnb._input.blocks import bad_value_error
from fastgnb._input.containers import any_lazy, exports_arrow, is_lazy, is_sparse
from fastgnb._input.labels import (
    MOST_CLASSES,
    as_classes,
    locate,
    read_label,
    read_labels,
    unite,
)
from fastgnb._input.names import (
    check_count,
    find_features,
    has_numbered_columns,
    keys_for,
    names_error,
)
from fastgnb._input.sources import Block, ReadOptions
from fastgnb._input.spellings import check_new_levels, review_classes, review_levels
from fastgnb._input.tables import (
    InputTable,
    check_not_empty,
    listed_positions,
    read_one_row,
    read_table,
)
from fastgnb._input.targets import (
    check_pairing,
    parts_of_stream,
    read_weights,
    take_columns,
    take_targets,
)

__all__ = [
    "GAP_TEXTS",
    "LEVEL",
    "MOST_CLASSES",
    "MOST_LEVELS",
    "NUMBER",
    "UNDECIDED",
    "Block",
    "Classes",
    "InputTable",
    "Labels",
    "Levels",
    "ReadOptions",
    "Schema",
    "any_lazy",
    "as_classes",
    "bad_value_error",
    "check_count",
    "check_new_levels",
    "check_not_empty",
    "check_pairing",
    "exports_arrow",
    "find_features",
    "has_numbered_columns",
    "is_instance",
    "is_lazy",
    "is_sparse",
    "keys_for",
    "listed_positions",
    "locate",
    "matrix_from_lists",
    "names_error",
    "parts_of_stream",
    "read_label",
    "read_labels",
    "read_one_row",
    "read_table",
    "read_weights",
    "review_classes",
    "review_levels",
    "take_columns",
    "take_targets",
    "unite",
]
