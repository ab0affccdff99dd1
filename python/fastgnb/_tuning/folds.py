"""The model of each split, and a sample of the rows that the splits hold out."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from fastgnb._core.snapshot import Snapshot
from fastgnb._input import Block
from fastgnb._model.learn import dense_parts
from fastgnb._model.model import Model, check_total_weight
from fastgnb._model.predict import LOG_PROBA, predict_block
from fastgnb._model.settings import Settings
from fastgnb._tuning.fitting import LogLoss
from fastgnb._tuning.plan import Plan
from fastgnb._tuning.splits import Split, draw_sample
from fastgnb._types import Array


class NothingToScoreError(ValueError):
    """No held-out row could be predicted right."""


class Folds:
    """Scores each row of the sample with the model of the split that holds it out.

    Results have the sample's rows last.
    """

    def __init__(self, plan: Plan, splits: list[Split]) -> None:
        self.plan, data = plan, plan.data
        self.priors = data.whole.snapshot().scorer.priors.prior
        priors = np.array([self._priors_of(split) for split in splits])
        sample = draw_sample(
            splits, data.classes, data.weights, priors > 0, plan.sample_size, plan.rng
        )
        if sample is None:
            raise NothingToScoreError(
                "Too little data for cross-validation: no held-out row has a class that its split "
                "was trained on. Classes need at least two rows, in different folds."
            )
        self.sample, classes = sample, sample.classes
        lengths = [part.stop - part.start for part in sample.by_split]
        self.splits = [split for split, n in zip(splits, lengths, strict=True) if n]
        self.spans = [span for span in sample.by_split if span.stop > span.start]
        self.can_win = (priors > 0).T.repeat(lengths, axis=1)
        self.log_priors = np.log(np.where(priors > 0, priors, 1)).T.repeat(lengths, axis=1)

        totals = np.bincount(classes, sample.weights, len(self.priors))
        self.weights = sample.weights
        if data.whole.settings.priors is not None:
            # The probabilities are for a population with these priors, so the rows stand for it.
            self.weights = sample.weights / totals[classes] * self.priors[classes]
        # A class without a row in the sample could only be found wrong, so it is not judged.
        is_judged = self.can_win & (totals > 0)[:, None]
        self.loss = LogLoss(classes, self.weights, is_judged, sample.totals / plan.units)
        self.is_unjudged = (totals == 0) & (plan.observations > 0) & (self.priors > 0)

    def _priors_of(self, split: Split) -> Array:
        """A split's priors, with 0 for a class that it does not train on."""
        data = self.plan.data
        totals = np.bincount(data.classes, split.training(data.weights), len(self.priors))
        check_total_weight(total := sum(totals.tolist()))
        if data.whole.settings.priors is None:
            return totals / (total or 1)
        return np.asarray(self.priors * (totals > 0))

    def learn(self, settings: Settings) -> list[Model]:
        data = self.plan.data
        return [data.model_of(split.training(data.weights), settings) for split in self.splits]

    @cached_property
    def rows(self) -> Block:
        return self.plan.data.take(self.sample.rows)

    @cached_property
    def numbers(self) -> Array:
        """The sample's numeric features, by feature and row."""
        parts = [part.rows(0, len(part)).T for _, part in dense_parts(self.rows)]
        return np.concatenate(parts, axis=1, out=np.empty((len(parts[0]), len(self.weights))))

    def log_probabilities(self, params: Mapping[str, Any]) -> Array | None:
        """The posteriors under these parameters, or None if some split cannot predict."""
        parts = []
        for model, rows in self._models_and_rows:
            snapshot = snapshot_with(model, params)
            if not snapshot.scorer.is_usable:
                return None
            # The joints themselves may be too large to keep their differences.
            parts.append(predict_block(snapshot, rows, LOG_PROBA, snapshot.classes.indices))
        return np.concatenate(parts).T.copy()

    @cached_property
    def _models_and_rows(self) -> list[tuple[Model, Block]]:
        data = self.plan.data
        rows = [data.take(self.sample.rows[span]) for span in self.spans]
        return list(zip(self.learn(data.whole.settings), rows, strict=True))


def snapshot_with(model: Model, params: Mapping[str, Any]) -> Snapshot:
    return model._replace(settings=replace(model.settings, **params)).snapshot()
