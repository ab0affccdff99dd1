"""The training rows, held so that they can be learnt again with other weights."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fastgnb._core.blocks import DenseBlock, SparseBlock
from fastgnb._input import (
    Block,
    Labels,
    Schema,
    check_pairing,
    has_numbered_columns,
    keys_for,
    read_labels,
    take_columns,
    take_targets,
)
from fastgnb._model.learn import (
    check_lengths,
    dense_parts,
    has_no_rows,
    learn_block,
    learn_table,
    no_rows_error,
    read_batch,
)
from fastgnb._model.model import Model, require_weight
from fastgnb._model.settings import Settings
from fastgnb._types import Array

# A sample's time and memory grow with its classes, and each class needs rows in it.
MOST_CLASSES = 10_000
# Dense rows are converted this many values at a time.
VALUES_PER_COPY = 2**16


class Data:
    """X as blocks, each row's class, weight and group, and the model of all the rows."""

    def __init__(self, X: Any, y: Any, sample_weight: Any, groups: Any, settings: Settings) -> None:
        check_pairing(X, groups, "groups")
        features, y, sample_weight = take_targets(X, y, sample_weight)
        if isinstance(groups, str):
            features, taken = take_columns(features, [groups])
            groups = taken[groups]
        if has_no_rows(y) and has_no_rows(features):
            raise no_rows_error(features)
        table, labels = read_batch(features, y, sample_weight, None, settings)
        if len(labels.classes) > MOST_CLASSES:
            raise ValueError(
                f"TunedNB takes at most {MOST_CLASSES:,} classes, but y has "
                f"{len(labels.classes):,}. Use {settings.estimator_name} untuned, or tune on the "
                "rows of fewer classes."
            )
        blocks = list(table.blocks())
        self._batch = replace(table, blocks=blocks.copy), labels
        self.whole = learn_table(*self._batch, None, settings)
        self.schema = self.whole.schema
        self._blocks = [_with_kinds_of(self.schema, block, table.schema) for block in blocks]
        require_weight(self.whole.statistics.total_weight())
        # NumPy sorts narrow integers in linear time.
        self.classes = labels.positions.astype(np.uint16)[labels.codes]
        self.weights = np.ones(len(self.classes)) if labels.weights is None else labels.weights
        self.groups = None if groups is None else _group_numbers(groups, len(self.classes))
        self.is_sparse = isinstance(blocks[0].numbers, SparseBlock)
        # What a splitter gets. A stream is used up, so only its length is left.
        is_whole = table.n_rows is not None and hasattr(X, "__getitem__")
        self.shown = X if is_whole else np.empty((len(self.classes), 0))

    def with_rows(self, rows: Array, weights: Array) -> Data:
        """The same data in other rows: these ones, which may repeat, with these weights."""
        other = copy.copy(self)
        other._blocks, other.classes, other.weights = [self.take(rows)], self.classes[rows], weights
        return other

    def model_with(self, settings: Settings) -> Model:
        """The model of all rows, as `fit` learns it. Only new bins need another pass over them."""
        if settings.bins == self.whole.settings.bins:
            return self.whole._replace(settings=settings)
        return learn_table(*self._batch, None, settings)

    def model_of(self, weights: Array, settings: Settings) -> Model:
        """The model of the rows under other weights, with the classes and levels of the whole."""
        model = Model.empty(self.whole.classes, self.schema, settings)
        classes = model.classes
        labels = Labels(classes.array, classes.indices, self.classes.astype(np.int32), weights)
        for block in self._blocks:
            rows = block.first_row, block.first_row + len(block.numbers)
            learn_block(model, block, labels.of_rows(*rows))
        return model

    def take(self, rows: Array) -> Block:
        """These rows, in this order."""
        if self.is_sparse:
            return Block(0, self._take_sparse(rows), None)
        numbers = np.empty((len(rows), self.schema.n_numeric))
        codes = np.empty((len(self.schema.levels), len(rows)), np.int32)
        order = rows.argsort(kind="stable")
        wanted = rows[order]
        for span, values, levels in self._pieces():
            found = slice(*wanted.searchsorted([span.start, span.stop]))
            numbers[order[found]] = values.take(wanted[found] - span.start, axis=0)
            codes[:, order[found]] = levels.take(wanted[found] - span.start, axis=1)
        return Block(0, DenseBlock(numbers), codes if len(codes) else None)

    def _take_sparse(self, rows: Array) -> SparseBlock:
        (block,) = (each.numbers for each in self._blocks)
        assert isinstance(block, SparseBlock)
        lengths = block.starts[rows + 1] - block.starts[rows]
        starts = np.concatenate([[0], lengths.cumsum()]).astype(np.intp)
        entries = np.arange(starts[-1]) + np.repeat(block.starts[rows] - starts[:-1], lengths)
        n_features = self.schema.n_numeric
        return SparseBlock(starts, block.columns[entries], block.values[entries], n_features)

    def ranges(self) -> Array:
        """Each numeric feature's least value (row 0) and greatest (row 1); NaN if it has none."""
        lows, highs = ranges = np.full((2, self.schema.n_numeric), np.nan)
        if self.is_sparse:
            rows = self._take_sparse(np.flatnonzero(self.weights))
            ranges[:, np.bincount(rows.columns, minlength=len(lows)) < len(rows)] = 0
            np.fmin.at(lows, rows.columns, rows.values)
            np.fmax.at(highs, rows.columns, rows.values)
            return ranges
        for span, values, _ in self._pieces():
            # NumPy reduces quickly only if the longer side lies together in memory.
            is_kept, is_wide = self.weights[span] > 0, len(lows) > len(values)
            columns = values[is_kept].T if is_wide else values.T.compress(is_kept, axis=1)
            np.fmin(lows, np.fmin.reduce(columns, axis=1, initial=np.nan), out=lows)
            np.fmax(highs, np.fmax.reduce(columns, axis=1, initial=np.nan), out=highs)
        return ranges

    def fingerprints(self) -> Array:
        """A number for each row, which rows share if their features are equal."""
        prints = np.empty(len(self.classes), np.uint64)
        n_halves, n_coded = 2 * self.schema.n_numeric, len(self.schema.levels)
        factors = np.random.default_rng(0).integers(2**64, size=n_halves + n_coded, dtype=np.uint64)
        for span, values, levels in self._pieces():
            # In halves, as the bits in which short numbers differ would overflow a product.
            prints[span] = np.einsum("ij,j->i", values.view(np.uint32), factors[:n_halves])
            prints[span] += np.einsum("ji,j->i", levels.view(np.uint32), factors[n_halves:])
        return prints

    def _pieces(self) -> Iterator[tuple[slice, Array, Array]]:
        """A few rows at a time: their span, their numbers by row, and their codes by feature."""
        step = 1 + VALUES_PER_COPY // (1 + self.schema.n_numeric)
        for block in self._blocks:
            no_codes = np.empty((0, len(block.numbers)), np.int32)
            codes = no_codes if block.codes is None else block.codes
            for offset, part in dense_parts(block):
                for start in range(0, len(part), step):
                    values, first = part.rows(start, start + step), offset + start
                    span = slice(block.first_row + first, block.first_row + first + len(values))
                    yield span, values, codes[:, first : first + len(values)]


def by_key(schema: Schema, by_position: Mapping[int, Any]) -> dict[Any, Any]:
    """A value for each of some features, under the keys that a parameter takes for them."""
    names = schema.names if schema.has_text_names or has_numbered_columns(schema.names) else None
    keys = keys_for(list(by_position), names, schema.n_features)
    return dict(zip(keys, by_position.values(), strict=True))


def _with_kinds_of(schema: Schema, block: Block, read_as: Schema) -> Block:
    """The block as a model takes it: text that turned out to be only gaps counts as numeric."""
    if schema.n_numeric == read_as.n_numeric:
        return block
    assert isinstance(block.numbers, DenseBlock) and block.codes is not None
    numbers = np.full((len(block.numbers), schema.n_numeric), np.nan)
    numbers[:, np.isin(schema.numeric, read_as.numeric)] = block.numbers.rows(0, len(numbers))
    codes = block.codes[np.isin(read_as.categorical, schema.categorical)]
    return Block(block.first_row, DenseBlock(numbers), codes if len(codes) else None)


def _group_numbers(groups: Any, n_rows: int) -> Array:
    try:
        labels = read_labels(groups)
    except (TypeError, ValueError) as error:
        raise type(error)(f"groups is read as y is, and was refused: {error}") from None
    check_lengths(n_rows, len(labels.codes))
    return labels.positions[labels.codes]
