"""Bad input gets a clear error, and leaves the model as it was."""

import numpy as np
import pytest
from support import D_LABELS, METHODS, D, assert_identical, assert_p5, blobs

from fastgnb import GaussianNB


def with_value(value, dtype=float):
    X = D.astype(dtype)
    X[2, 0] = value
    return X


BAD_X = [
    (D[:, 0], "Expected 2D array, got 1D array"),
    (D[:, :, None], "dim 3"),
    (D[:0], r"0 sample\(s\)"),
    (D[:, :0], r"0 feature\(s\)"),
    (None, "Expected 2D array"),
    ("text", "Expected 2D array"),
    ([[0], [1, 2], [3], [4]], "same length"),
    (with_value(np.nan), 'NaN.*column 0, row 2.*missing="ignore"'),
    (with_value(np.inf, np.float32), "infinity.*column 0, row 2"),
    (with_value(-np.inf, np.float16), "infinity.*column 0, row 2"),
    (with_value(None, object), "missing value.*column 0, row 2"),
    (with_value(10**400, object), "too large.*column 0, row 2"),
    (with_value("4", object), "text '4' in column 0, row 2"),
    ([[0], [2], ["four"], [6]], "text 'four' in column 0, row 2"),
    (np.ma.masked_equal(D, 4), "masked.*column 0, row 2"),
    (list(np.ma.masked_equal(D, 4)), "masked.*column 0, row 2"),
    (D.astype(complex), "Complex data not supported"),
    (D.astype(int).astype("M8[s]"), "dates or times in column 0"),
]
BAD_Y = [
    (None, "y is None"),
    ([0, 1], "inconsistent numbers of samples"),
    ([[0, 1]] * 4, "y should be a 1d array"),
    ([0, 0, 1, 0.5], "Unknown label type: continuous"),
    (np.array([0, 0, 1, 0.5], object), "Unknown label type: continuous"),
    (np.array([0, 0, 1, np.nan]), "y contains NaN"),
    ([0, 0, 1, np.inf], "y contains infinity"),
    (["a", "a", "b", np.nan], "y contains NaN"),
    (["a", "a", "b", None], "missing"),
    ([0, 0, "1", "1"], "mix of labels"),
    ([0, 0, 1, {}], "Unknown label type"),
    (np.ma.masked_equal(D_LABELS, 1), "missing"),
    (np.array(["2020", "2020", "2021", "NaT"], "M8[Y]"), "missing"),
]
BAD_WEIGHTS = [
    ([1, 1, -1, 1], "Negative values in sample_weight: row 2"),
    ([1, 1, np.nan, 1], "NaN or infinity in sample_weight: row 2"),
    ([1, 1, np.inf, 1], "NaN or infinity in sample_weight: row 2"),
    ([0, 0, 0, 0], "at least one non-zero"),
    ([1, 1], r"sample_weight.shape == \(2,\)"),
    (np.ones((4, 1)), "sample_weight.shape"),
    ([1e308] * 4, "rescale"),
    (list("1111"), "real numbers"),
    (np.ma.masked_equal([1, 1, 2, 1], 2), "masked"),
]
BAD_PARAMETERS = [
    ({"priors": [-1, 2]}, "Priors must be non-negative"),
    ({"priors": [0.5, 0.6]}, "The sum of the priors should be 1"),
    ({"priors": [0.5, np.nan]}, "The sum of the priors should be 1"),
    ({"priors": [0.5, 0.25, 0.25]}, "Number of priors must match number of classes"),
    ({"priors": {0: 0.5, 2: 0.5}}, r"has none for \[1\]"),
    ({"priors": "even"}, "'priors' parameter"),
    ({"priors": [[0.5, 0.5]]}, "'priors' parameter"),
    ({"var_smoothing": -1}, "'var_smoothing' parameter"),
    ({"var_smoothing": np.nan}, "'var_smoothing' parameter"),
    ({"smoothing": "all"}, "'smoothing' parameter"),
    ({"ddof": 2}, "'ddof' parameter"),
    ({"missing": None}, "'missing' parameter"),
]


@pytest.fixture
def model():
    model = GaussianNB().fit(D, D_LABELS)
    yield model
    assert_identical(model, GaussianNB().fit(D, D_LABELS), D)
    assert_p5(model)


@pytest.mark.parametrize("method", ["fit", "partial_fit", "score"])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [((X, D_LABELS), message) for X, message in BAD_X]
    + [((D, y), message) for y, message in BAD_Y]
    + [((D, D_LABELS, weights), message) for weights, message in BAD_WEIGHTS],
)
def test_bad_data(model, method, arguments, message):
    with pytest.raises(ValueError, match=message):
        getattr(model, method)(**dict(zip(["X", "y", "sample_weight"], arguments, strict=False)))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("X", "message"), [*BAD_X, (np.ones((3, 2)), "X has 2 features, but")])
def test_bad_query(model, method, X, message):
    with pytest.raises(ValueError, match=message):
        getattr(model, method)(X)


@pytest.mark.parametrize(("parameters", "message"), BAD_PARAMETERS)
def test_bad_parameters(model, parameters, message):
    model.set_params(**parameters)
    for update in (model.fit, model.partial_fit):
        for rows in (slice(None), slice(1, 3)):
            with pytest.raises(ValueError, match=message):
                update(D[rows], D_LABELS[rows])
    with pytest.raises(ValueError, match=message):
        model.learn_one([1], 1)


def test_partial_fit_holds_to_its_classes(model):
    with pytest.raises(
        ValueError, match=r"classes must be passed on the first call to partial_fit\."
    ):
        GaussianNB().partial_fit(D, D_LABELS)
    with pytest.raises(
        ValueError, match=r"label\(s\) \[9\] in y do not exist in the initial classes"
    ):
        model.partial_fit([[0], [1e5]], [0, 9])
    with pytest.raises(ValueError, match="is not the same as on last call to partial_fit"):
        model.partial_fit([[0]], [0], classes=[0, 1, 2])
    with pytest.raises(ValueError, match="NaN"):
        model.fit([[0], [np.nan]], ["a", "b"])
    with pytest.raises(ValueError, match="NaN"):
        model.partial_fit([[0], [np.nan]], [0, 1], sample_weight=[1, 0])
    with pytest.raises(ValueError, match="Expected 2D"):
        model.partial_fit(np.ones(1), [0])


@pytest.mark.filterwarnings("error")
def test_a_warning_made_an_error_changes_nothing(model):
    with pytest.raises(UserWarning, match="drowns"):
        model.fit(np.hstack([D, D * 1e9, D * 1e9]), D_LABELS)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_bad_value_is_found_anywhere(value, order):
    X, y = blobs(30_000, 11)
    X[:, 3] = 0
    X, model = np.array(X, order=order), GaussianNB().fit(X, y)
    for row, column in [(0, 0), (29_999, 10), (15_001, 3)]:
        bad = X.copy(order)
        bad[row, column] = value
        for call in [lambda X: model.fit(X, y), *(getattr(model, name) for name in METHODS)]:
            with pytest.raises(ValueError, match=f"column {column}, row {row}"):
                call(bad)


@pytest.mark.parametrize("method", [*METHODS, "explain", "save"])
def test_unfitted(method):
    with pytest.raises(ValueError, match="not fitted") as caught:
        getattr(GaussianNB(), method)(D)
    assert isinstance(caught.value, AttributeError)
    assert not hasattr(GaussianNB(), "theta_")
    assert not hasattr(GaussianNB(), "feature_importances_")


def test_weights_that_overflow_late_in_a_large_batch():
    weights = np.ones(100_000)
    weights[[-1, -3]] = 1e308
    with pytest.raises(ValueError, match="rescale"):
        GaussianNB().fit(np.ones((100_000, 8)), np.arange(100_000) % 2, weights)


def test_an_object_that_is_no_number_is_placed():
    with pytest.raises(TypeError, match=r"a dict in column 0, row 2.*must be a string or a real"):
        GaussianNB().fit(with_value({}, object), D_LABELS)


@pytest.mark.parametrize("row", [[1, 2], [1, "x"], np.ones(2), np.ma.array([1, 2])])
def test_a_row_that_is_too_long(model, row):
    for call in (model.predict_one, model.explain, lambda x: model.learn_one(x, 0)):
        with pytest.raises(ValueError, match="X has 2 features, but GaussianNB is expecting 1"):
            call(row)


def test_labels_without_a_strict_order():
    class Sloppy:
        def __lt__(self, other):
            return id(self) <= id(other)

    with pytest.raises(ValueError, match="cannot be sorted"):
        GaussianNB().fit(D, [Sloppy(), Sloppy()] * 2)


def test_limits():
    n = 1_100_000
    with pytest.raises(ValueError, match="limit of 1,000,000 classes"):
        GaussianNB().fit(np.zeros((n, 1)), np.arange(n))
    with pytest.raises(ValueError, match="continuous"):
        GaussianNB().fit(np.zeros((n, 1)), np.linspace(0, 1, n))
    with pytest.raises(ValueError, match="limit of 134,217,728 classes times features"):
        GaussianNB().fit(np.broadcast_to(0.0, (2000, 100_000)), np.arange(2000))


def test_a_prior_for_no_class_is_named():
    with pytest.raises(ValueError, match=r"priors names \['c'\]"):
        GaussianNB({"a": 0.5, "b": 0.3, "c": 0.2}).fit([[0], [1], [4], [6]], list("aabb"))
