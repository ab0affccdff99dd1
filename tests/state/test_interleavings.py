"""Any order of updates, edits, copies and reads gives the model of the rows so far."""

import io
import pickle
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastgnb
from fastgnb import GaussianNB, MixedNB
from fastgnb._state import updates

CURVE = {"scale": 2.0, "power": 1.5, "bias": {0: 0.5, 3: -1.0}}
QUERY = {"a": 0.5, "b": -1.0, "c": "r"}
N_CLASSES, LEVELS = 8, "rgbyk"


class Story:
    """A model, and the rows and parameters that it should stand for."""

    def __init__(self, estimator, rng):
        self.model, self.rng, self.is_mixed = (
            estimator(var_smoothing=0.01),
            rng,
            estimator is MixedNB,
        )
        self.rows, self.labels, self.weights, self.held = [], [], [], []
        self.model.fit(*self.new_rows([0, 0, 1, 1, 2, 2]))
        self.updated()

    def new_rows(self, labels):
        rows = [dict(zip("ab", self.rng.normal(size=2).tolist(), strict=True)) for _ in labels]
        for row in rows if self.is_mixed else ():
            row["c"] = LEVELS[self.rng.integers(1 + min(len(self.rows) // 3, 4))]
        weights = self.rng.choice([0.5, 1, 3], len(labels)).tolist()
        self.rows += map(dict, rows)
        self.labels += labels
        self.weights += weights
        return rows, labels, weights

    def any_labels(self, n):
        return self.rng.integers(N_CLASSES, size=n).tolist()

    def updated(self):
        self.applied = self.model.get_params()

    def expected(self):
        """The joint log probabilities of QUERY, from the definitions."""
        X = np.array([[row["a"], row["b"]] for row in self.rows])
        y, w, joint = np.array(self.labels), np.array(self.weights), []
        widest = np.average((X - np.average(X, 0, w)) ** 2, 0, w).max()
        means = np.array([np.average(X, 0, w * (y == k)) for k in y])
        spread = np.average((X - means) ** 2, 0, w) if self.is_mixed else widest
        levels = np.array([row.get("c", "r") for row in self.rows])
        for own in (w * (y == k) for k in np.unique(y)):
            mean, total = np.average(X, 0, own), own.sum()
            divisor = total - self.applied["ddof"] * (total >= 2)
            variance = own @ (X - mean) ** 2 / divisor + self.applied["var_smoothing"] * spread
            squares = ([QUERY["a"], QUERY["b"]] - mean) ** 2 / variance
            added = len(set(y)) * total / w.sum()
            share = (own[levels == "r"].sum() + added) / (total + added * len(set(levels)))
            cost = (np.log(2 * np.pi * variance) + squares).sum() / 2
            joint.append(np.log(total / w.sum() * share) - cost)
        return np.array(joint)

    def expected_proba(self):
        logs = self.expected() - self.expected().max()
        if curve := self.applied["calibration"]:
            bias = [curve["bias"].get(k, 0) for k in sorted(set(self.labels))]
            logs = bias - curve["power"] * np.log1p(-logs / curve["scale"])
        return np.exp(logs) / np.exp(logs).sum()

    def query(self):
        return {name: QUERY[name] for name in self.rows[0]}

    def learn_one(self):
        for row in zip(*self.new_rows(self.any_labels(2)), strict=True):
            self.model.learn_one(*row)
        self.updated()

    def partial_fit(self):
        X, y, w = self.new_rows(self.labels[-2:])
        self.model.partial_fit(X, y, sample_weight=w)
        self.updated()

    def merge(self):
        other = type(self.model)(**self.model.get_params())
        for row in zip(*self.new_rows(self.any_labels(2)), strict=True):
            other.learn_one(*row)
        self.model = self.model.merge(other)
        self.updated()

    def decay(self):
        factor = self.rng.choice([1, 0.9, 0.3])
        self.model.decay(factor)
        self.weights = [weight * factor for weight in self.weights]
        self.updated()

    def set_params(self):
        options = [("ddof", 0), ("ddof", 1), ("var_smoothing", 0.1), ("calibration", CURVE)]
        self.model.set_params(**dict([options[self.rng.integers(len(options))]]))

    def shift_a_mean(self):
        if not self.is_mixed:
            self.model.theta_[0, 1] += 1
            for row, label in zip(self.rows, self.labels, strict=True):
                row["b"] += label == 0
            self.model = pickle.loads(pickle.dumps(self.model))
            self.decay()  # which sets epsilon anew

    def fail(self):
        row = self.query() | ({"c": "new"} if self.is_mixed else {})
        with pytest.raises(ValueError, match="infinity"):
            self.model.learn_one(row | {"a": np.inf}, N_CLASSES)
        priors, self.model.priors = self.model.priors, {0: 1.0}
        with pytest.raises(ValueError, match="priors"):
            self.model.learn_one(row, self.rng.choice([0, N_CLASSES]))
        self.model.priors = priors
        if self.is_mixed:
            with warnings.catch_warnings(action="error"), pytest.raises(UserWarning, match="case"):
                self.model.learn_one(row | {"c": "R"}, self.any_labels(1)[0])

    def pickle(self):
        self.model = pickle.loads(pickle.dumps(self.model))

    def save(self):
        self.model.save(file := io.BytesIO())
        self.model = fastgnb.load(io.BytesIO(file.getvalue()))

    def hold(self):
        row = [QUERY["a"], QUERY["b"], sorted({r.get("c") for r in self.rows}).index("r")
               ] if self.is_mixed else [QUERY["a"], QUERY["b"]]  # fmt: skip
        self.held.append((self.model.predictor(), row, self.expected_proba()))

    def predict_one(self):
        probabilities = self.model.predict_proba_one(self.query())
        assert list(probabilities) == sorted(set(self.labels))
        assert_allclose(list(probabilities.values()), self.expected_proba(), 1e-7, 1e-200)

    def predict(self):
        assert_allclose(self.model.predict_joint_log_proba([self.query()])[0], self.expected())

    def read(self):
        assert_array_equal(self.model.classes_, np.unique(self.labels))
        counts = np.bincount(self.labels, self.weights)
        assert_allclose(self.model.class_count_, counts[counts > 0])


STEPS = ["learn_one"] * 5 + ["decay"] * 3 + [
    "partial_fit", "merge", "set_params", "shift_a_mean", "fail", "pickle", "save", "hold",
    "predict_one", "predict", "read",
]  # fmt: skip


@pytest.mark.filterwarnings("ignore:The new .* next update")
@pytest.mark.parametrize("estimator", [GaussianNB, MixedNB])
@given(st.integers(0, 2**32))
def test_any_order_of_calls(estimator, seed):
    rng = np.random.default_rng(seed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(updates, "CLASSES_PER_WAITING", 1)
        story = Story(estimator, rng)
        for step in [*rng.choice(STEPS, 30), "predict_one", "predict", "read"]:
            getattr(story, step)()
    for predictor, row, expected in story.held:
        predictor.predict_proba(np.array(row), out := np.empty(len(expected)))
        assert_allclose(out, expected, 1e-7, 1e-200)
