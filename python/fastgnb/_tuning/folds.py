"""One pass over X, which learns the model of all rows and that of each split."""

from __future__ import annotations

from collections.abc import Iterator
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from fastgnb._input import Block, Classes, is_sparse, take_targets
from fastgnb._model.learn import Targets, learn_block, learn_table, no_rows_error, read_batch
from fastgnb._model.model import Model, check_total_weight, require_weight
from fastgnb._model.settings import Settings
from fastgnb._tuning.sample import RowCollector, draw_sample, sample_size
from fastgnb._tuning.splits import given_splits, stratified_folds
from fastgnb._types import Array


class Folds(NamedTuple):
    """The splits' models, which all have the classes and levels of the whole, and their tests."""

    whole: Model
    models: list[Model]
    tests: list[Block]
    # For each row of the tests, one after the other:
    rows: Array  # its number in X
    classes: Array
    frequencies: Array  # its own weight
    weights: Array  # its weight in the sample


def learn_folds(
    X: Any, y: Any, sample_weight: Any, settings: Settings, cv: Any, rng: np.random.Generator
) -> Folds:
    features, y, sample_weight = take_targets(X, y, sample_weight)
    if (batch := read_batch(features, y, sample_weight, known=None, settings=settings)) is None:
        raise no_rows_error(features)
    table, labels, weights = batch
    schema, n_rows, n_classes = table.schema, len(labels.codes), len(labels.classes)
    # NumPy sorts narrow integers in linear time.
    classes = labels.positions.astype(np.min_scalar_type(n_classes))[labels.codes]
    if weights is not None:
        require_weight(weights.max(initial=0))

    if isinstance(cv, Integral):
        splits = stratified_folds(classes, weights, int(cv), rng)
    else:
        # A stream can be read only once, so a splitter gets just its length.
        shown = np.empty((n_rows, 0)) if table.n_rows is None else X
        pairs = cv.split(shown, classes.astype(np.intp)) if hasattr(cv, "split") else cv
        splits = given_splits(pairs, n_rows, weights)
    splits = [split for split in splits if len(split.held_out)]
    if not splits:
        raise ValueError("Too little data for cross-validation: cv holds out no row with weight.")
    size = sample_size(n_classes, 0 if is_sparse(features) else schema.n_numeric)
    sample = draw_sample(splits, classes, weights, size, rng)
    collector, all_classes = RowCollector(sample.rows), Classes(labels.classes)
    models = [Model.empty(all_classes, schema, settings) for _ in splits]

    def shared_blocks() -> Iterator[Block]:
        for block in table.blocks():
            yield block  # to the whole model, which so is the first to refuse a bad value
            rows = slice(block.first_row, block.first_row + len(block.numbers))
            if rows.stop > n_rows:
                continue
            collector.collect(block)
            for split, model in zip(splits, models, strict=True):
                times = split.training[rows].astype(float)
                if weights is not None:
                    check_total_weight(float(times.max()) * float(weights[rows].max()))
                    times *= weights[rows]
                learn_block(model, block, Targets(labels.codes[rows], labels.positions, times))

    whole = learn_table(table._replace(blocks=shared_blocks), labels, weights, None, settings)
    tests = collector.blocks([sample.rows[part] for part in sample.by_split], schema.n_numeric)
    frequencies = np.ones(len(sample.rows)) if weights is None else weights[sample.rows]
    return Folds(
        whole, models, tests, sample.rows, classes[sample.rows], frequencies, sample.weights
    )
