"""What a model has learnt, and the ways to get and combine that."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastgnb._core import Moments, Schema, SparseBlock
from fastgnb._features import Features, as_array, bad_value_error, check_not_empty, numbered_blocks
from fastgnb._labels import Labels, encode_labels, locate, unite
from fastgnb._names import check_count, refuse_saved_index
from fastgnb._settings import Settings, priors_for
from fastgnb._types import Array

# Indices into `Moments.planes`.
WEIGHT, WEIGHT_LOW, MEAN, MEAN_LOW, VARIANCE = range(5)

MOST_WEIGHT = sys.float_info.max / 4
# Decay stops before the heaviest class gets so light that the ratios would be lost.
LEAST_LEADING_WEIGHT = 1e-280


class Model(NamedTuple):
    moments: Moments
    schema: Schema
    settings: Settings
    is_float32: bool
    has_decayed: bool = False
    priors: Array | None = None  # `settings.priors` by class; see `with_settings`

    def with_settings(self, settings: Settings) -> Model:
        priors = priors_for(settings.priors, self.schema)
        return Model(self.moments, self.schema, settings, self.is_float32, self.has_decayed, priors)


def learn_batch(features: Features, y: Any, sample_weight: Any, settings: Settings) -> Model:
    """The model of one batch alone."""
    check_not_empty(features)
    refuse_saved_index(features.names)
    labels = read_labels(y, features.n_rows)
    weights = read_weights(sample_weight, features.n_rows)
    moments = Moments(len(labels.classes), features.n_features)
    for first_row, block in numbered_blocks(features):
        rows = slice(first_row, first_row + len(block))
        if isinstance(block, SparseBlock):
            refuse_sparse_gaps(settings.skip_gaps)
            fine = _learn_sparse(moments, block, labels, weights)
        else:
            part = None if weights is None else weights[rows]
            fine = moments.learn(
                block, labels.codes[rows], labels.positions, part, settings.skip_gaps
            )
        if not fine:
            raise bad_value_error(features, settings.skip_gaps)
    if weights is not None:
        check_total_weight(moments.total_weight())
    if not moments.in_range():
        raise bad_value_error(features, settings.skip_gaps)
    schema = Schema(labels.classes, features.n_features, features.names)
    return Model(moments, schema, settings, features.is_float32)


def _learn_sparse(
    moments: Moments, block: SparseBlock, labels: Labels, weights: Array | None
) -> bool:
    classes = labels.positions[labels.codes]
    rows = classes.argsort(kind="stable")
    if weights is not None:
        rows = rows[weights[rows] > 0]
    class_starts = classes[rows].searchsorted(np.arange(len(labels.classes) + 1))
    return bool(np.isfinite(block.values).all()) and moments.learn_sparse(
        block, rows, class_starts, weights
    )


class SparseGapsError(ValueError, TypeError):
    """Also a TypeError, which is how scikit-learn's estimators refuse sparse input."""


def refuse_sparse_gaps(skip_gaps: bool) -> None:
    if skip_gaps:
        raise SparseGapsError(
            'Sparse input does not work with missing="ignore": its absent entries are zeros, '
            "not gaps. Pass a dense array."
        )


def read_labels(y: Any, n_rows: int) -> Labels:
    labels = encode_labels(y)
    if len(labels.codes) != n_rows:
        raise ValueError(
            "Found input variables with inconsistent numbers of samples: "
            f"[{n_rows}, {len(labels.codes)}]"
        )
    return labels


def read_weights(sample_weight: Any, n_rows: int) -> Array | None:
    if sample_weight is None:
        return None
    if hasattr(sample_weight, "filled") and np.ma.is_masked(sample_weight):
        raise ValueError("sample_weight has masked values.")
    weights = as_array(sample_weight)
    try:
        if weights.dtype.kind not in "biufO":
            raise TypeError(f"its type is {weights.dtype}")
        weights = weights.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"sample_weight must hold real numbers: {error}") from None
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight.shape == {weights.shape}, expected {(n_rows,)}!")
    if not (weights.flags.c_contiguous and weights.flags.aligned):
        weights = weights.copy()
    if not (weights.min() >= 0 and weights.max() < np.inf):
        row = int(np.argmin((weights >= 0) & (weights < np.inf)))
        cause = "Negative values" if weights[row] < 0 else "NaN or infinity"
        raise ValueError(
            f"{cause} in sample_weight: row {row} has {weights[row]}. "
            "Weights must be finite and non-negative."
        )
    return weights


def check_total_weight(total: float) -> None:
    if not total <= MOST_WEIGHT:
        raise ValueError("The weights add up to more than float64 can hold: rescale them.")


def require_weight(total: float) -> None:
    if total == 0:
        raise ValueError("Sample weights must contain at least one non-zero number.")


def combine(models: Sequence[Model], classes: Array | None = None) -> Model:
    """A new model of all that these models of the same features have learnt."""
    check_total_weight(sum(model.moments.total_weight() for model in models))
    if classes is None:
        classes = unite([model.schema.classes for model in models])
    first = models[0]
    schema = Schema(classes, first.schema.n_features, first.schema.names)
    moments = Moments(len(classes), schema.n_features)
    for model in models:
        check_count(schema, model.schema.n_features)
        moments.add(model.moments, locate(model.schema.classes, schema))
    is_float32 = all(model.is_float32 for model in models)
    return Model(moments, schema, first.settings, is_float32, any(m.has_decayed for m in models))


def decayed(model: Model, factor: float) -> Model:
    """A copy in which every weight is scaled. No weight fades all the way to 0."""
    heaviest = float(model.moments.counts[:, 0].max())
    if heaviest * factor < LEAST_LEADING_WEIGHT:
        factor = LEAST_LEADING_WEIGHT / max(heaviest, LEAST_LEADING_WEIGHT)
    return model._replace(moments=model.moments.scaled(factor), has_decayed=True)
