"""The model of one batch or one row alone."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from fastgnb._core.blocks import DenseBlock
from fastgnb._core.scorer import Bins
from fastgnb._core.statistics import WEIGHT, Counts, count_rows
from fastgnb._input import (
    MOST_LEVELS,
    UNDECIDED,
    Block,
    Classes,
    InputTable,
    Labels,
    Schema,
    bad_value_error,
    check_not_empty,
    listed_positions,
    parts_of_stream,
    read_label,
    read_labels,
    read_one_row,
    read_table,
    read_weights,
    take_targets,
)
from fastgnb._model.model import (
    MOST_PARAMETERS,
    Model,
    check_size,
    check_total_weight,
    combine,
    rearranged,
)
from fastgnb._model.schemas import new_schema
from fastgnb._model.settings import Settings
from fastgnb._threads import threads_for

# Bins are found for this many values at a time.
CONVERTED_VALUES = 2**19
# A level's text and its entry in a dict take as much memory as this many counts.
LEVEL_COST_IN_COUNTS = 8
GAP_ADVICE = 'Fill it in, or train with missing="ignore" to skip such gaps.'


def learn_batch(
    X: Any, y: Any, sample_weight: Any, *, known: Schema | None, settings: Settings
) -> Model | None:
    """The model of these rows, with the features of `known`. None if there are no rows."""
    if isinstance(y, str) and (parts := parts_of_stream(X, sample_weight)) is not None:
        return _learn_stream(parts, y, sample_weight, known, settings)
    X, y, sample_weight = take_targets(X, y, sample_weight)
    if has_no_rows(y) and has_no_rows(X):
        return None
    table, labels = read_batch(X, y, sample_weight, known, settings)
    return learn_table(table, labels, known, settings)


def _learn_stream(
    parts: Iterable[Any], y: str, sample_weight: Any, known: Schema | None, settings: Settings
) -> Model | None:
    model = None
    try:
        for part in parts:
            if learnt := learn_batch(part, y, sample_weight, known=known, settings=settings):
                model = learnt if model is None else combine([model, learnt])
    except ValueError as error:
        if model is not None:
            n_rows = model.statistics.n_rows
            error.add_note(f"Any row number counts from row {n_rows} of the stream.")
        raise
    return model


def read_batch(
    X: Any, y: Any, sample_weight: Any, known: Schema | None, settings: Settings
) -> tuple[InputTable, Labels]:
    table = read_table(X, known, settings, learning=True)
    if table.n_rows == 0:
        check_not_empty(0, table.schema.n_features)
    labels = read_labels(y, settings.estimator_name)
    check_lengths(table.n_rows, len(labels))
    if sample_weight is not None:
        labels = labels.weighted(read_weights(sample_weight, len(labels)))
    return table, labels


def learn_one_row(x: Any, y: Any, w: Any, *, known: Schema | None, settings: Settings) -> Model:
    if np.ndim(w) > 0:
        raise ValueError(f"learn_one takes one weight, but w has shape {np.shape(w)}.")
    label = read_label(y)
    table = read_one_row(x, known, settings, learning=True)
    check_not_empty(1, table.schema.n_features)
    return learn_table(table, label.weighted(read_weights([w], 1)), known, settings)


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
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: [{n_rows}, {n_labels}]"
        )


def learn_table(
    table: InputTable, labels: Labels, known: Schema | None, settings: Settings
) -> Model:
    schema, n_labels, n_rows = table.schema, len(labels), 0
    model = Model.empty(Classes(labels.classes), schema, settings)
    statistics = model.statistics
    statistics.is_float32, statistics.n_rows = table.is_float32, n_labels
    is_sized = not schema.levels
    for block in table.blocks():
        n_rows = block.first_row + len(block.numbers)
        if n_rows > n_labels:
            raise ValueError(
                "Found input variables with inconsistent numbers of samples: "
                f"X has more rows than the {n_labels} labels."
            )
        if not is_sized and _may_outgrow(model, n_labels):
            check_size(len(model.classes), table.count_levels(), "levels")
            is_sized = True
        learn_block(model, block, labels.of_rows(block.first_row, n_rows))
    if table.n_rows is None:
        check_lengths(n_rows, n_labels)
        check_not_empty(n_rows, schema.n_features)
    return _without_unseen_kinds(model, known) if schema.is_mixed else model


def _may_outgrow(model: Model, n_rows: int) -> bool:
    """Whether to count all levels first, so as to refuse too many before memory runs out."""
    n_classes, n_columns = len(model.classes), len(model.schema.levels)
    is_large = model.n_levels * max(n_classes, LEVEL_COST_IN_COUNTS) > MOST_PARAMETERS // 16
    return is_large and (n_rows > MOST_LEVELS or n_rows * n_columns * n_classes > MOST_PARAMETERS)


def learn_block(model: Model, block: Block, labels: Labels) -> None:
    """Add a block to the model in place. After an error, the model must be thrown away."""
    classes, schema, settings, statistics = model
    numbers, skip_gaps = block.numbers, settings.skip_gaps
    n_threads = threads_for((len(numbers) + len(classes)) * schema.n_features)
    is_fine = statistics.learn_numbers(numbers, labels, skip_gaps, n_threads)
    if labels.weights is not None:
        check_total_weight(statistics.total_weight())
    if not is_fine or (not skip_gaps and block.has_missing_level()):
        raise bad_value_error(block, schema, skip_gaps, GAP_ADVICE)

    if block.codes is not None:
        check_size(len(classes), model.n_levels, "levels")
        categorical = list(statistics.counts[: len(schema.levels)])
        for counts, levels in zip(categorical, schema.levels, strict=True):
            counts.extend(1 + len(levels))
        count_rows(categorical, block.codes, labels, n_threads)
    if statistics.bins is not None:
        _count_bins(statistics.bins, list(statistics.counts[len(schema.levels) :]), block, labels)


def _count_bins(bins: Bins, counts: list[Counts], block: Block, labels: Labels) -> None:
    step = 1 + CONVERTED_VALUES // len(counts)
    for first_row, numbers in dense_parts(block):
        for start in range(0, len(numbers), step):
            codes = bins.codes(numbers, start, start + step)
            rows = first_row + start, first_row + start + codes.shape[1]
            count_rows(counts, codes, labels.of_rows(*rows), threads_for(codes.size))


def dense_parts(block: Block) -> Iterator[tuple[int, DenseBlock]]:
    """The block's numbers in dense form, for finding their bins; and each part's first row."""
    numbers = block.numbers
    if isinstance(numbers, DenseBlock):
        yield 0, numbers
        return
    step = 1 + CONVERTED_VALUES // numbers.n_features
    for start in range(0, len(numbers), step):
        starts = numbers.starts[start : start + step + 1]
        rows = np.zeros((len(starts) - 1, numbers.n_features))
        entries = slice(starts[0], starts[-1])
        places = np.repeat(np.arange(len(rows)), np.diff(starts)), numbers.columns[entries]
        rows[places] = numbers.values[entries]
        yield start, DenseBlock(rows)


def _without_unseen_kinds(model: Model, known: Schema | None) -> Model:
    """A column of only gaps has no kind yet, whatever type its container gave it."""
    schema = model.schema
    if known is not None and (known is schema or known.kinds == schema.kinds):
        return model
    unseen = _unseen_features(model)
    if not unseen:
        return model
    old = () if known is None else known.kinds
    kinds = list(schema.kinds)
    listed = listed_positions(schema.names, schema.n_features, model.settings)
    for j in unseen:
        if j not in listed and (j >= len(old) or old[j] == UNDECIDED):
            kinds[j] = UNDECIDED
    if tuple(kinds) == schema.kinds:
        return model
    return rearranged(model, new_schema(schema.n_features, schema.names, kinds))


def _unseen_features(model: Model) -> list[int]:
    """The features that have had nothing but gaps."""
    schema, weights = model.schema, model.statistics.moments.planes[:, WEIGHT]
    unseen = []
    # The first class has mostly had every feature, which spares a look at the others.
    if np.count_nonzero(weights[0]) < schema.n_numeric:
        unseen += schema.numeric[~weights.any(axis=0)].tolist()
    if empty := [i for i, levels in enumerate(schema.levels) if len(levels) == 0]:
        unseen += schema.categorical[empty].tolist()
    return unseen
