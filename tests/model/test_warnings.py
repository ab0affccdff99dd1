"""Warnings about the data come once, however it arrives, and point at the caller."""

import warnings

import numpy as np
import pytest
from support import D_LABELS, D, blobs

from fastgnb import GaussianNB, MixedNB


def by_fit(model, rows, y):
    model.fit(rows, y)


def by_partial_fit(model, rows, y):
    for i in range(0, len(y), 10):
        model.partial_fit(rows[i : i + 10], y[i : i + 10], sorted(set(y)))


def by_learn_one(model, rows, y):
    for row, label in zip(rows, y, strict=True):
        model.learn_one(row, label)


def by_fit_batches(model, rows, y):
    model.fit_batches((rows[i : i + 10], y[i : i + 10]) for i in range(0, len(y), 10))


@pytest.fixture(params=[by_fit, by_partial_fit, by_learn_one, by_fit_batches])
def messages(request):
    def learn(model, rows):
        with warnings.catch_warnings(record=True, action="always") as caught:
            request.param(model, rows, [i % 2 for i in range(len(rows))])
        assert all(each.filename == __file__ for each in caught)
        return [str(each.message) for each in caught]

    return learn


def named(X, names):
    return [dict(zip(names, row, strict=True)) for row in X.tolist()]


@pytest.mark.parametrize("estimator", [GaussianNB, MixedNB])
def test_most_columns_are_wide(messages, estimator):
    rows = named(blobs(300, 3)[0] * [1, 1e9, 1e8], ["ratio", "stamp", "id"])
    assert messages(MixedNB(), rows) == []
    (message,) = messages(estimator(smoothing="capped"), rows)
    assert "drowns out column(s) 'ratio'" in message
    assert "'stamp', 'id' are so much wider" in message
    assert "TunedNB" in message


def test_one_wide_column_does_no_harm(messages):
    assert messages(GaussianNB(), named(blobs(300, 3)[0] * [1, 1e9, 1], "abc")) == []


def test_a_chosen_smoothing_is_not_questioned(messages):
    assert messages(GaussianNB(var_smoothing=1), named(blobs(300, 3)[0] * [1, 9, 1e9], "abc")) == []


def test_levels_that_differ_in_case(messages):
    (message,) = messages(MixedNB(), [{"sex": s} for s in ["male", "female"] * 70 + ["Male"] * 60])
    assert all(name in message for name in ("'sex'", "'male'", "'Male'"))


def test_an_id_column(messages):
    (message,) = messages(MixedNB(), [{"id": f"u{i}", "town": f"t{i % 25}"} for i in range(300)])
    assert "Column 'id'" in message


def test_a_new_missing_parameter_is_not_advised_again():
    model = GaussianNB().fit(D, D_LABELS).set_params(missing="ignore")
    for call in (lambda x: model.predict([x]), model.predict_one, model.explain):
        with pytest.raises(ValueError, match="last update") as caught:
            call([np.nan])
        assert 'missing="ignore"' not in str(caught.value)
    assert model.learn_one([1], 0).predict_one([np.nan]) == 0


@pytest.mark.filterwarnings("error")
def test_variances_that_faded_away_have_not_drowned():
    model = GaussianNB().fit(*blobs(20, 3, 2))
    for _ in range(2000):
        model.decay(0.5).learn_one([1, 2, 3], 0)


def test_smoothing_that_outweighs_a_class():
    rows, y = (
        [{"town": f"t{i % 50}", "size": "SL"[i % 2]} for i in range(1000)],
        np.arange(1000) < 30,
    )
    with pytest.warns(UserWarning, match=r"'town' has 50 levels.* class True has \(30\)") as caught:
        MixedNB(level_smoothing="laplace").fit(rows, y)
    assert len(caught) == 1
    with pytest.warns(UserWarning, match="'size' has 2 levels.*sample_weight"):
        MixedNB().fit([{"size": row["size"]} for row in rows], y, np.full(1000, 1e-3))
    with warnings.catch_warnings(action="error"):
        MixedNB(alpha=0.1, level_smoothing="laplace").fit(rows, y)
        MixedNB().fit(rows, y)


def test_gaps_that_cannot_be_learnt(messages):
    rows = [{"age": i, "income": i if i % 3 else None, "note": None} for i in range(40)]
    (message,) = messages(MixedNB(missing="learn"), rows)
    assert "without bins, so the gaps in column(s) 'income' are skipped" in message
    assert messages(MixedNB(), rows) == []
    for options in [{"bins": {"income": [9]}}, {"calibration": {"bias": {}}}]:
        assert messages(MixedNB(missing="learn", **options), rows) == []


def test_dead_dimensions_are_not_blamed_on_the_rest():
    X, y = blobs(200, 385)
    X[:, [7, 100, 300]] *= 1e-20
    with pytest.warns(UserWarning, match=r"\(s\) 7, 100, 300: .* dead") as caught:
        GaussianNB().fit(X, y)
    assert "Drop the wide" not in str(caught[0].message)


@pytest.mark.parametrize("labels", [["ill", "ill\t"], ["\u00e9", "e\u0301"]])
def test_labels_that_would_be_one_level(labels):
    with pytest.warns(UserWarning, match="y has the labels .* stay two classes"):
        assert len(GaussianNB().fit(D, labels * 2).classes_) == 2
