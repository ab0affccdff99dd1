"""The model of each split, and what it says about the rows that the split holds out."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastgnb._core.blocks import DenseBlock, SparseBlock
from fastgnb._core.snapshot import Snapshot
from fastgnb._input import Block, check_pairing, read_labels, take_columns, take_targets
from fastgnb._model.estimates import can_win, level_tables
from fastgnb._model.learn import (
    Targets,
    check_lengths,
    dense_parts,
    learn_block,
    learn_table,
    no_rows_error,
    read_batch,
)
from fastgnb._model.model import Model, check_total_weight, require_weight
from fastgnb._model.predict import LOG_PROBA, predict_block
from fastgnb._model.review import usable
from fastgnb._model.settings import Settings, check_settings
from fastgnb._tuning.edges import bin_count, find_edges
from fastgnb._tuning.fitting import COST, LARGEST_COST, LogLoss
from fastgnb._tuning.splits import Sample, Split, draw_sample, observations
from fastgnb._types import Array

# A sample's time and memory grow with its classes, and each class needs rows in it.
MOST_CLASSES = 10_000
# Fitting p numbers to n rows costs about p / 2n in log-loss, so more rows would gain little.
MOST_ROWS = 10_000
# Rows times classes, which sets the time of a calibration, and the values in the sample's largest
# array, which set its memory. Neither limit takes the sample below LEAST_ROWS.
MOST_SCORES, MOST_VALUES, LEAST_ROWS = 2**20, 2**23, 200
# Data is narrow if each feature can be judged on its own: a Newton step is quadratic in the
# features, and the sample must hold a cost for each feature and class in enough rows.
MOST_NARROW_FEATURES, LEAST_NARROW_ROWS = 500, 2000
# Dense rows are converted this many values at a time.
VALUES_PER_COPY = 2**16
TINY = np.finfo(float).tiny


class Data:
    """X, kept as blocks so that it can be learnt again, and the model of all its rows."""

    def __init__(self, X: Any, y: Any, sample_weight: Any, groups: Any, settings: Settings) -> None:
        check_pairing(X, groups=groups)
        features, y, sample_weight = take_targets(X, y, sample_weight)
        if isinstance(groups, str):
            features, taken = take_columns(features, [groups])
            groups = taken[groups]
        if (batch := read_batch(features, y, sample_weight, known=None, settings=settings)) is None:
            raise no_rows_error(features)
        table, labels, weights = batch
        if len(labels.classes) > MOST_CLASSES:
            raise ValueError(
                f"TunedNB takes at most {MOST_CLASSES:,} classes, but y has "
                f"{len(labels.classes):,}. Use {settings.estimator} untuned, or tune on the rows "
                "of fewer classes."
            )
        self.blocks = blocks = list(table.blocks())
        self.schema, self._labels = table.schema, labels
        self._batch = table._replace(blocks=lambda: blocks), labels, weights
        self.whole = learn_table(*self._batch, None, settings)
        require_weight(self.whole.statistics.total_weight())
        # NumPy sorts narrow integers in linear time.
        self.classes = labels.positions.astype(np.uint16)[labels.codes]
        self.weights = np.ones(len(self.classes)) if weights is None else weights
        self.groups = None if groups is None else _group_numbers(groups, len(self.classes))
        self.is_sparse = isinstance(blocks[0].numbers, SparseBlock)
        # What a splitter gets. A stream is used up, so only its length is left.
        is_whole = table.n_rows is not None and hasattr(X, "__getitem__")
        self.shown = X if is_whole else np.empty((len(self.classes), 0))

    def model_with(self, settings: Settings) -> Model:
        """The model of all rows. Only new bins need another pass over them."""
        if settings.bins == self.whole.settings.bins:
            return self.whole._replace(settings=settings)
        return learn_table(*self._batch, None, settings)

    def model_of(self, split: Split, settings: Settings) -> Model:
        """The model of a split's training rows, with the classes and levels of the whole."""
        if settings.bins:
            # The blocks may have levels for a binned column, if it is text with only gaps.
            edges = settings.edges_for(self.schema).items()
            settings = settings._replace(
                bins={j: e for j, e in edges if j not in self.schema.categorical}
            )
        model, labels = Model.empty(self.whole.classes, self.schema, settings), self._labels
        weights = split.training(self.weights)
        for block in self.blocks:
            rows = slice(block.first_row, block.first_row + len(block.numbers))
            targets = Targets(labels.codes[rows], labels.positions, weights[rows])
            learn_block(model, block, targets)
        return model

    def take(self, sample: Sample) -> list[Block]:
        """A block of the sample's rows for each split that has any."""
        rows, n_numeric = sample.rows, self.schema.n_numeric
        parts = [part for part in sample.by_split if part.stop > part.start]
        if self.is_sparse:
            return [Block(0, self._take_sparse(rows[part]), None) for part in parts]
        numbers = np.empty((len(rows), n_numeric))
        codes = np.empty((len(self.schema.levels), len(rows)), np.int32)
        order = rows.argsort(kind="stable")
        wanted, step = rows[order], 1 + VALUES_PER_COPY // (1 + n_numeric)
        for first_row, values, levels in self.blocks:
            assert isinstance(values, DenseBlock)
            for start in range(0, len(values), step):
                stop = min(start + step, len(values))
                found = slice(*wanted.searchsorted([first_row + start, first_row + stop]))
                if len(at := wanted[found] - first_row) == 0:
                    continue
                numbers[order[found]] = values.rows(at[0], at[-1] + 1).take(at - at[0], axis=0)
                if levels is not None:
                    codes[:, order[found]] = levels.take(at, axis=1)
        return [
            Block(0, DenseBlock(numbers[p]), codes[:, p].copy() if len(codes) else None)
            for p in parts
        ]

    def _take_sparse(self, rows: Array) -> SparseBlock:
        ((_, block, _),) = self.blocks
        assert isinstance(block, SparseBlock)
        lengths = block.starts[rows + 1] - block.starts[rows]
        starts = np.concatenate([[0], lengths.cumsum()]).astype(np.intp)
        entries = np.arange(starts[-1]) + np.repeat(block.starts[rows] - starts[:-1], lengths)
        n_features = self.schema.n_numeric
        return SparseBlock(starts, block.columns[entries], block.values[entries], n_features)


class Folds:
    """Scores a sample of the held-out rows, each with the model of its own split.

    Results have the sample's rows last. If bins are to be chosen, the models have bins for all
    numeric features, besides their Gaussians.
    """

    def __init__(
        self, data: Data, splits: list[Split], may_bin: bool, rng: np.random.Generator
    ) -> None:
        self.whole, self.schema = whole, schema = data.whole, data.schema
        self._data, self._rng = data, rng
        n_classes, settings = len(whole.classes), whole.settings
        # Parameters go by name only if the names are distinct text. An integer is a position.
        are_keys = schema.has_text_names and len(set(schema.names or ())) == schema.n_features
        self.names = schema.names if are_keys else None
        self.priors = whole.snapshot().scorer.priors.prior
        self.counts = observations(data.classes, data.weights, n_classes)
        # The weight of one observation.
        self.unit = whole.statistics.total_weight() / self.counts.sum()

        priors = np.array([self._priors_of(split) for split in splits])
        self.is_narrow, self._size = _sample_size(data)
        sample = draw_sample(splits, data.classes, data.weights, priors > 0, self._size, rng)
        lengths = [part.stop - part.start for part in sample.by_split]
        self.can_win = (priors > 0).T.repeat(lengths, axis=1)
        self.log_priors = np.log(np.where(priors > 0, priors, 1)).T.repeat(lengths, axis=1)

        classes, weights = sample.classes, self._weights_of(sample)
        totals = np.bincount(classes, sample.weights, n_classes)
        # A class without a row in the sample could only be found wrong, so it is not judged.
        self.loss = LogLoss(classes, weights, self.can_win & (totals > 0)[:, None], sample.counts)
        self.is_unjudged = (totals == 0) & (self.counts > 0) & (self.priors > 0)

        used = [i for i, length in enumerate(lengths) if length]
        self._parts = [sample.by_split[i] for i in used]
        self._tests = data.take(sample)
        if self.is_narrow:
            numbers = [
                part.rows(0, len(part)).T for test in self._tests for _, part in dense_parts(test)
            ]
            self._numbers = np.concatenate(
                numbers, axis=1, out=np.empty((schema.n_numeric, len(classes)))
            )

        self.chooses_bins = may_bin and self.is_narrow and not data.is_sparse
        if self.chooses_bins:
            # Rare classes get more say in the edges, but not so much that a few rows set them all.
            say = sample.weights / np.sqrt(totals[classes])
            n_bins = bin_count(self.counts.sum())
            self._edges = [find_edges(column, say, n_bins) for column in self._numbers]
            has_values = np.asarray(~np.isnan(self._numbers).all(axis=1))
            settings = _changed(settings, {"bins": self.bins(has_values)})
        self._models = [data.model_of(splits[i], settings) for i in used]
        if self.is_narrow:
            self._find_table_rows()

    def _priors_of(self, split: Split) -> Array:
        """A split's priors, with 0 for a class that it does not train on."""
        totals = np.bincount(
            self._data.classes, split.training(self._data.weights), len(self.priors)
        )
        check_total_weight(total := sum(totals.tolist()))
        if self.whole.settings.priors is None:
            return totals / (total or 1)
        return self.priors * (totals > 0)

    def _weights_of(self, sample: Sample) -> Array:
        """With given priors, the probabilities are for such a population, so rows stand for it."""
        classes, weights = sample.classes, sample.weights
        if self.whole.settings.priors is None:
            return weights
        return np.asarray(weights / np.bincount(classes, weights)[classes] * self.priors[classes])

    def in_training(self, params: Mapping[str, Any]) -> tuple[Array, Array, Array]:
        """The final model's log probabilities on its own rows, and their classes and weights."""
        data, rows = self._data, np.flatnonzero(self._data.weights)
        split = Split(rows, data.weights[rows], rows[:0], 0)
        snapshot = usable(data.model_of(split, _changed(self.whole.settings, params)).snapshot())
        sample = draw_sample(
            [split], data.classes, data.weights, can_win(snapshot)[None], self._size, self._rng
        )
        logs = predict_block(snapshot, data.take(sample)[0], LOG_PROBA, snapshot.classes.indices)
        return logs.T, sample.classes, self._weights_of(sample)

    def _find_table_rows(self) -> None:
        """Where each of the sample's values is in its feature's `LevelTable`. A gap is at 0."""
        schema, bins = self.schema, self._models[0].statistics.bins
        self.has_edges = np.zeros(schema.n_numeric, bool)
        codes = [np.empty((0, self._numbers.shape[1]), np.int32)]
        if schema.levels:
            codes.append(np.hstack([np.asarray(test.codes) for test in self._tests]))
        if bins is not None:
            codes.append(bins.codes(DenseBlock(self._numbers.T), 0, self._numbers.shape[1]))
            self.has_edges[bins.features] = True
        self._table_rows = np.concatenate(codes) + 1
        # The tables' features, among the numeric and then the categorical ones.
        self._places = np.append(
            np.arange(schema.n_numeric, schema.n_features), np.flatnonzero(self.has_edges)
        )

    def has_gaps(self) -> bool:
        """Whether the sample has a gap that could be learnt."""
        return not self._table_rows.all()

    def bins(self, is_binned: Array) -> dict[Any, list[float]]:
        """The `bins` parameter for some of the numeric features."""
        names = self.names or range(self.schema.n_features)
        return {names[self.schema.numeric[i]]: self._edges[i] for i in np.flatnonzero(is_binned)}

    def share_within_classes(self) -> float:
        """The median share of a feature's variance that lies within the classes."""
        scorer = _snapshot(self.whole, {"smoothing": "per_feature", "var_smoothing": 0.0}).scorer
        pooled, counts = scorer.densities.pooled_variance, scorer.priors.count
        within = counts / counts.sum() @ scorer.densities.variance
        return float(np.median(within[pooled > 0] / pooled[pooled > 0])) if pooled.any() else 1.0

    def log_probabilities(self, params: Mapping[str, Any]) -> Array | None:
        """The posteriors under these parameters, or None if some split cannot predict."""
        parts = []
        for model, test in zip(self._models, self._tests, strict=True):
            snapshot = _snapshot(model, params)
            if not snapshot.scorer.is_usable:
                return None
            # The joints themselves may be too large to keep their differences.
            parts.append(predict_block(snapshot, test, LOG_PROBA, snapshot.classes.indices))
        return np.concatenate(parts).T.copy()

    def gaussian_costs(self, params: Mapping[str, Any]) -> Array | None:
        """Each numeric feature's costs by class and row, or None as for `log_probabilities`.

        A cost is how far a class's log density lies below the largest.
        """
        costs = np.empty((self.schema.n_numeric, *self.can_win.shape), COST)
        for model, part in zip(self._models, self._parts, strict=True):
            scorer, classes = _snapshot(model, params).scorer, self._stand_ins(part)
            if not scorer.is_usable:
                return None
            means = scorer.densities.mean[classes].T[:, :, None]
            variances = np.maximum(scorer.densities.variance[classes], TINY).T[:, :, None]
            with np.errstate(over="ignore"):
                own = self._numbers[:, None, part] - means
                own *= np.sqrt(0.5 / variances)
                own = np.square(own, dtype=COST)
            logs = np.log(variances) / 2
            own += (logs - logs.min(axis=1, keepdims=True)).astype(COST)
            # This also makes a gap cost the same in all classes.
            np.fmin(own, LARGEST_COST, out=own)
            np.subtract(own, own.min(axis=1, keepdims=True), out=costs[:, :, part])
        return costs

    def level_costs(self, params: Mapping[str, Any]) -> Array:
        """As `gaussian_costs`, for the numeric features' bins and then the categorical features."""
        costs = np.zeros((self.schema.n_features, *self.can_win.shape), COST)
        for model, part in zip(self._models, self._parts, strict=True):
            if not (tables := level_tables(_snapshot(model, {**params, "feature_weights": None}))):
                break
            joined = np.concatenate([table.costs for table in tables]).T[self._stand_ins(part)]
            joined -= joined.min(axis=0)
            starts = np.cumsum([0, *(len(table.costs) for table in tables[:-1])])
            at = self._table_rows[:, part] + starts[:, None]
            costs[self._places, :, part] = joined.astype(COST).take(at, axis=1).swapaxes(0, 1)
        return costs

    def _stand_ins(self, part: slice) -> Array:
        """The classes, with each that a split cannot predict replaced by one that it can."""
        wins = self.can_win[:, part.start]
        return np.where(wins, np.arange(len(wins)), wins.argmax())


def _group_numbers(groups: Any, n_rows: int) -> Array:
    try:
        labels = read_labels(groups)
    except (TypeError, ValueError) as error:
        raise type(error)(f"groups is read as y is, and was refused: {error}") from None
    check_lengths(n_rows, len(labels.codes))
    return labels.positions[labels.codes]


def _changed(settings: Settings, params: Mapping[str, Any]) -> Settings:
    return check_settings(settings.estimator, {**settings.as_parameters(), **params})


def _snapshot(model: Model, params: Mapping[str, Any]) -> Snapshot:
    return model._replace(settings=model.settings._replace(**params)).snapshot()


def _sample_size(data: Data) -> tuple[bool, int]:
    """Whether the data is narrow, and how many rows its sample may have."""
    n_classes, n_features = len(data.whole.classes), data.schema.n_features
    size = min(MOST_ROWS, MOST_SCORES // n_classes)
    if_narrow = min(size, MOST_VALUES // (n_features * n_classes))
    if n_features <= MOST_NARROW_FEATURES and if_narrow >= min(
        LEAST_NARROW_ROWS, len(data.classes)
    ):
        return True, max(LEAST_ROWS, if_narrow)
    n_dense = 1 if data.is_sparse else n_features
    return False, max(LEAST_ROWS, min(size, MOST_VALUES // n_dense))
