"""One row, as `learn_one`, `predict_one` and `explain` take it."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastgnb._core import Schema
from fastgnb._features import Features, read_array, read_features
from fastgnb._names import check_count, check_features, names_error
from fastgnb._types import Array


def read_row(x: Any, schema: Schema | None, *, may_name: bool = False) -> Features:
    """A row in the schema's order. With `may_name`, a mapping may bring the first names."""
    if hasattr(x, "_asdict") and schema is not None and set(x._fields) == set(schema.names or ()):
        x = x._asdict()
    if _is_mapping(x, schema):
        features = _read_mapping(dict(x.items()), schema, may_name)
    else:
        features = read_features(_as_matrix(x))
        if features.n_rows != 1:
            raise ValueError(f"x must be one row, but it has {features.n_rows}.")
    if schema is None:
        return features
    if features.names is not None and schema.names is not None:
        check_features(schema, features.n_features, features.names)
    check_count(schema, features.n_features)
    return features._replace(names=schema.names or features.names)


def _is_mapping(x: Any, schema: Schema | None) -> bool:
    if hasattr(type(x), "iloc"):
        # A pandas row goes by name if it has names, or if the model's names are no text either.
        has_other_names = schema is not None and schema.names and not schema.has_text_names
        return bool(x.ndim == 1 and (has_other_names or all(isinstance(k, str) for k in x.index)))
    return hasattr(x, "items") and not hasattr(x, "tocsr")


def _read_mapping(x: dict[Any, Any], schema: Schema | None, may_name: bool) -> Features:
    if schema is not None and schema.names is not None:
        names = schema.names
        if len(set(names)) != len(names):
            raise ValueError("x goes by feature name, but the model's feature names repeat.")
        if unknown := x.keys() - set(names):
            raise names_error(names, [*names, *unknown])
    elif schema is not None and x.keys() == set(range(schema.n_features)):
        names = tuple(range(schema.n_features))
    elif schema is None or may_name:
        names = tuple(name.item() if isinstance(name, np.generic) else name for name in x)
    else:
        raise ValueError(
            "x goes by feature name, but the model was fitted without feature names. "
            "Pass the values as a sequence."
        )
    row: Array = np.fromiter(map(x.get, names), object, len(names))
    return read_array(row[None], names)


def _as_matrix(x: Any) -> Any:
    if isinstance(x, (list, tuple)):
        return x if len(x) > 0 and np.ndim(x[0]) > 0 else [x]
    if len(getattr(x, "shape", "?")) != 1:
        return x
    row = x if hasattr(x, "tocsr") else np.asanyarray(x)
    return row.reshape(1, -1) if row.ndim else x
