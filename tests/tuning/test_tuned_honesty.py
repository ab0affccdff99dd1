"""TunedNB claims only what holds on new rows, whatever the noise, the weights and the units."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastgnb import GaussianNB, MixedNB, TunedNB

BOTH = pytest.mark.parametrize("inner", [GaussianNB, MixedNB])
N_NEW = 2000


def log_loss(model, X, y, weights=None):
    return -np.average(model.predict_log_proba(X)[np.arange(len(y)), y], weights=weights)


def assert_gives_the_priors(tuned, X, y, n, weights=None, **options):
    """Tune on the first n rows of noise, and ask about the rest."""
    own, new = (None, None) if weights is None else (weights[:n], weights[n:])
    tuned.fit(X[:n], y[:n], own, **options)
    of_priors = -np.average(np.log(tuned.best_estimator_.class_prior_)[y[n:]], weights=new)
    assert log_loss(tuned, X[n:], y[n:], new) < 1.01 * of_priors
    priors = tuned.best_estimator_.class_prior_
    assert tuned.best_score_ < 0.98 * priors @ np.log(priors)


@BOTH
@pytest.mark.parametrize(
    ("n", "n_features", "priors", "draw"),
    [
        (200, 300, [0.8, 0.2], "lognormal"),
        (250, 50, [0.9, 0.1], "lognormal"),
        (40, 10, [0.5, 0.5], "normal"),
        (300, 30, [0.2, 0.3, 0.1, 0.4], "standard_cauchy"),
        (3000, 20, [0.5, 0.5], "poisson"),
        (60, 600, [0.5, 0.5], "normal"),
    ],
)
def test_noise_gives_the_priors(inner, n, n_features, priors, draw):
    rng = np.random.default_rng(n)
    X = getattr(rng, draw)(size=(n + N_NEW, n_features))
    assert_gives_the_priors(TunedNB(inner()), X, rng.choice(len(priors), len(X), p=priors), n)


@pytest.mark.parametrize(("n_features", "n_levels"), [(1, 300), (80, 2), (30, 20)])
@pytest.mark.parametrize("weighting", ["none", "by class", "amounts"])
def test_noise_in_levels_gives_the_priors_under_any_weights(n_features, n_levels, weighting):
    rng = np.random.default_rng(0)
    X = rng.integers(n_levels, size=(600 + N_NEW, n_features))
    y = (rng.random(len(X)) < 0.1).astype(int)
    weights = {"by class": 1 + 19 * y, "amounts": rng.integers(100, 5000, len(y))}.get(weighting)
    tuned = TunedNB(MixedNB(categorical_features=range(n_features)))
    assert_gives_the_priors(tuned, X, y, 600, weights)


@BOTH
@pytest.mark.parametrize("cv", ["number", "GroupKFold", "pairs"])
def test_noise_that_whole_groups_share_gives_the_priors(inner, cv):
    splitter = pytest.importorskip("sklearn.model_selection").GroupKFold(4)
    rng, groups = np.random.default_rng(0), np.arange(1500 + N_NEW) // 25
    X = rng.normal(rng.normal(size=(140, 12))[groups], 0.1)
    y = rng.integers(0, 2, 140)[groups]
    pairs = list(splitter.split(X[:1500], groups=groups[:1500]))
    tuned = TunedNB(inner(), cv={"number": 5, "GroupKFold": splitter, "pairs": pairs}[cv])
    assert_gives_the_priors(tuned, X, y, 1500, groups=None if cv == "pairs" else groups[:1500])


@BOTH
@pytest.mark.parametrize(
    ("name", "n_splits"),
    [("KFold", 2), ("KFold", 10), ("TimeSeriesSplit", 4), ("ShuffleSplit", 1), ("ShuffleSplit", 6)],
)
def test_any_splitter_tells_noise_from_signal(inner, name, n_splits):
    options = {"test_size": 0.3, "random_state": 0} if name == "ShuffleSplit" else {}
    cv = getattr(pytest.importorskip("sklearn.model_selection"), name)(n_splits, **options)
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300 + N_NEW, 40)), rng.integers(0, 2, 300 + N_NEW)
    tuned = TunedNB(inner(), cv=cv)
    assert_gives_the_priors(tuned, X, y, 300)
    X[:, :2] += 2 * y[:, None]
    # One split scores only 90 rows, so a single fit's loss varies by 0.03.
    fits = (tuned.fit(X[i : i + 300], y[i : i + 300]) for i in (0, 300, 600))
    assert np.mean([log_loss(fit, X[900:], y[900:]) for fit in fits]) < 0.26  # the least is 0.2


@BOTH
@pytest.mark.parametrize(("n", "n_features"), [(200, 30), (1000, 5)])
def test_the_score_is_the_loss_on_new_rows(inner, n, n_features):
    claimed, found = [], []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        y = (rng.random(n + N_NEW) < 0.3).astype(int)
        X = rng.normal(y[:, None] * (np.arange(n_features) < 3))
        tuned = TunedNB(inner()).fit(X[:n], y[:n])
        claimed.append(-tuned.best_score_)
        found.append(log_loss(tuned, X[n:], y[n:]))
    assert np.mean(claimed) == pytest.approx(np.mean(found), rel=0.08)
    assert np.mean(found) < 0.48  # the least is 0.39, and the priors have 0.61


def test_whole_weights_do_not_let_a_row_score_itself():
    rng = np.random.default_rng(0)
    y = (rng.random(15_000) < 0.05).astype(int)
    X, weights = np.column_stack([rng.normal(2 * y), rng.integers(1000, size=len(y))]), 1 + 19 * y
    tuned = TunedNB(MixedNB(categorical_features=[1])).fit(X[:5000], y[:5000], weights[:5000])
    assert log_loss(tuned, X[5000:], y[5000:], weights[5000:]) == pytest.approx(0.355, abs=0.025)
    assert -tuned.best_score_ == pytest.approx(0.355, abs=0.025)


@BOTH
@pytest.mark.parametrize("copies", [(3, 3), (1, 9)], ids=["all rows", "the rare class"])
def test_copies_of_a_row_do_not_vouch_for_it(inner, copies):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200 + N_NEW, 20)), (rng.random(200 + N_NEW) < 0.1).astype(int)
    rows = rng.permutation(np.arange(200).repeat(np.take(copies, y[:200])))
    tuned = TunedNB(inner()).fit(X[rows], y[rows])
    assert np.abs(tuned.predict_proba(X[200:])[:, 1] - y[rows].mean()).max() < 0.01


def test_rows_that_one_split_holds_out_together_do_not_vouch_for_each_other():
    rng, groups = np.random.default_rng(0), np.arange(1200) // 20
    X = rng.normal(size=(60, 100))[groups] + rng.normal(0, 0.1, (1200, 100))
    y = (rng.random(60) < 0.3)[groups]
    tuned = TunedNB(MixedNB(), cv=[(np.arange(800), np.arange(800, 1200))]).fit(X, y)
    assert tuned.best_score_ == pytest.approx(tuned.prior_score_, rel=0.05)
    assert tuned.predict_proba(rng.normal(size=(1000, 100)))[:, 1].std() < 0.05


def test_rows_that_repeat_because_a_level_decides_the_class_still_teach_it():
    rng = np.random.default_rng(0)
    postcodes, regions = rng.integers(300, size=3000), rng.integers(3, size=300)
    X = np.column_stack([postcodes, rng.integers(2, size=3000)])
    tuned = TunedNB(MixedNB(categorical_features=[0, 1])).fit(X, regions[postcodes])
    assert tuned.score(X, regions[postcodes]) > 0.99


def table(seed):
    """A Gaussian, a skewed amount that is often 0, a count with an odd effect, and noise."""
    rng = np.random.default_rng(seed)
    y = (rng.random(1500) < 0.3).astype(int)
    amount = rng.lognormal(y, 2) * (rng.random(1500) < 0.4 + 0.3 * y)
    count = 2 * rng.integers(0, 4, 1500) + (rng.random(1500) < 0.2 + 0.5 * y)
    return np.column_stack([rng.normal(y), amount, count, rng.normal(size=1500)]), y, rng


@BOTH
@pytest.mark.parametrize("seed", range(3))
def test_units_do_not_matter(inner, seed):
    X, y, rng = table(seed)
    scales = 10 ** rng.uniform(-6, 6, 4)
    plain, rescaled = (
        TunedNB(inner()).fit(each[:1000], y[:1000]).predict_proba(each[1000:])
        for each in (X, (X + rng.normal(0, 10, 4)) * scales)
    )
    assert_allclose(rescaled, plain, atol=1e-3)


@BOTH
@pytest.mark.parametrize("seed", range(3))
def test_adding_a_little_to_whole_weights_does_not_matter(inner, seed):
    X, y, rng = table(seed)
    weights = rng.integers(1, 20, len(y))
    whole, nearly, scaled = (
        TunedNB(inner()).fit(X, y, each).predict_proba(X)
        for each in (weights, weights + 0.01, weights * 1000)
    )
    assert_allclose(nearly, whole, atol=0.01)
    assert_allclose(scaled, whole, atol=1e-3)
