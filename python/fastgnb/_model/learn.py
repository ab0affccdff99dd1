"""The model of one batch or one row alone."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastgnb._core.statistics import count_rows
from fastgnb._input import (
    UNDECIDED,
    Block,
    Classes,
    Labels,
    Schema,
    Table,
    bad_value_error,
    check_not_empty,
    read_label,
    read_labels,
    read_row,
    read_table,
    read_weights,
    split_targets,
)
from fastgnb._model.model import Model, check_total_weight, combine
from fastgnb._model.part import Targets
from fastgnb._model.schemas import new_schema
from fastgnb._model.settings import Settings
from fastgnb._threads import threads_for
from fastgnb._types import Array

GAP_ADVICE = 'Fill it in, or train with missing="ignore" to skip such gaps.'


def learn_batch(
    X: Any, y: Any, sample_weight: Any, *, known: Schema | None, settings: Settings
) -> Model | None:
    """The model of these rows, with the features of `known`. None if there are no rows."""
    model, n_rows = None, 0
    try:
        for part in split_targets(X, y, sample_weight):
            if (batch := read_batch(*part, known=known, settings=settings)) is not None:
                learnt = learn_table(*batch, known, settings)
                model = learnt if model is None else combine([model, learnt])
                n_rows += len(batch[1].codes)
    except ValueError as error:
        if n_rows > 0:
            error.add_note(f"Any row number counts from row {n_rows} of the stream.")
        raise
    return model


def read_batch(
    X: Any, y: Any, sample_weight: Any, *, known: Schema | None, settings: Settings
) -> tuple[Table, Labels, Array | None] | None:
    if has_no_rows(y) and has_no_rows(X):
        return None
    table = read_table(X, known, settings.rules(learning=True))
    if table.n_rows is not None:
        check_not_empty(table.n_rows, table.schema.n_features)
    labels = read_labels(y, settings.estimator)
    check_lengths(table.n_rows, len(labels.codes))
    return table, labels, read_weights(sample_weight, len(labels.codes))


def learn_row(x: Any, y: Any, w: Any, *, known: Schema | None, settings: Settings) -> Model:
    if isinstance(y, (list, tuple)) or np.ndim(y) > 0 or np.ndim(w) > 0:
        raise ValueError("learn_one takes one label and one weight.")
    table = read_row(x, known, settings.rules(learning=True))
    check_not_empty(1, table.schema.n_features)
    return learn_table(table, read_label(y), read_weights([w], 1), known, settings)


def has_no_rows(data: Any) -> bool:
    shape = (len(data),) if isinstance(data, (list, tuple)) else getattr(data, "shape", ())
    return isinstance(shape, tuple) and shape[:1] == (0,)


def no_rows_error(X: Any) -> ValueError:
    shape = getattr(X, "shape", (0,))
    return ValueError(
        f"Found array with 0 sample(s) (shape={(0, *shape[1:])}) while a minimum of 1 is required."
    )


def check_lengths(n_rows: int | None, n_labels: int) -> None:
    if n_rows is not None and n_rows != n_labels:
        raise ValueError(length_mismatch(n_rows, n_labels))


def length_mismatch(n_rows: int, n_values: int) -> str:
    return f"Found input variables with inconsistent numbers of samples: [{n_rows}, {n_values}]"


def learn_table(
    table: Table, labels: Labels, weights: Array | None, known: Schema | None, settings: Settings
) -> Model:
    schema, n_labels, n_rows = table.schema, len(labels.codes), 0
    classes = Classes(labels.classes)
    model = Model.empty(classes, schema, settings, table.is_float32, False, n_labels)
    for block in table.blocks():
        n_rows = block.first_row + len(block.numbers)
        if n_rows > n_labels:
            continue  # to the end of the stream, whose length the error will give
        rows = slice(block.first_row, n_rows)
        targets = Targets(
            labels.codes[rows], labels.positions, None if weights is None else weights[rows]
        )
        learn_block(model, block, targets)
    check_lengths(n_rows, n_labels)
    check_not_empty(n_rows, schema.n_features)
    return model if schema.kinds is None else _without_unseen_kinds(model, known)


def learn_block(model: Model, block: Block, targets: Targets) -> None:
    """Add a block in place. An error spoils the model."""
    settings = model.settings
    n_threads = threads_for((len(block.numbers) + len(model.classes)) * model.schema.n_features)
    count_rows([model.class_weights], None, *targets, n_threads)
    if targets.weights is not None:
        check_total_weight(model.class_weights.total())
    for part in model.parts:
        if not part.learn(block, targets, settings, n_threads):
            raise bad_value_error(block, model.schema, settings.skip_gaps, GAP_ADVICE)


def _without_unseen_kinds(model: Model, known: Schema | None) -> Model:
    """A column of only gaps has no kind yet, whatever type its container gave it."""
    schema, listed = model.schema, model.settings.categorical_features or ()
    assert schema.kinds is not None
    if known is not None and (known is schema or known.kinds == schema.kinds):
        return model
    unseen = [j for part in model.parts for j in part.unseen_features()]
    if not unseen:
        return model
    old = (known and known.kinds) or ()
    kinds = list(schema.kinds)
    for j in unseen:
        is_listed = {j, j - schema.n_features, schema.name_of(j)}.intersection(listed)
        if not is_listed and (j >= len(old) or old[j] == UNDECIDED):
            kinds[j] = UNDECIDED
    if tuple(kinds) == schema.kinds:
        return model
    return combine([model], schema=new_schema(schema.n_features, schema.names, kinds))
