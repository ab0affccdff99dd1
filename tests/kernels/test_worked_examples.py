import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastgnb import GaussianNB

# Density and sugar content: Zhou Zhihua, Machine Learning (2016), watermelon data set 3.0.
GOOD = [(0.697, 0.460), (0.774, 0.376), (0.634, 0.264), (0.608, 0.318), (0.556, 0.215),
        (0.403, 0.237), (0.481, 0.149), (0.437, 0.211)]  # fmt: skip
BAD = [(0.666, 0.091), (0.243, 0.267), (0.245, 0.057), (0.343, 0.099), (0.639, 0.161),
       (0.657, 0.198), (0.360, 0.370), (0.593, 0.042), (0.719, 0.103)]  # fmt: skip
MELONS, RIPE = np.array(GOOD + BAD), [1] * 8 + [0] * 9


def assert_digits(actual, expected, n_digits=8):
    assert_allclose(actual, expected, rtol=0, atol=0.51 * 10**-n_digits)


def test_watermelons():
    model = GaussianNB().fit(MELONS, RIPE)
    assert_array_equal(model.class_count_, [9, 8])
    assert model.priors is None
    assert_digits(model.theta_, [[0.49611111, 0.15422222], [0.57375, 0.27875]])
    assert_digits(model.sigma_, [[0.03370254, 0.01032862], [0.01460844, 0.00891244]])
    assert model.sigma_ is model.var_
    assert_digits(model.predict_proba([[0.697, 0.460]]), [[0.04164757, 0.95835243]])


@pytest.mark.parametrize("query", [[[0.697]], 0.697, np.float64(0.697)])
def test_density_alone(query):
    model = GaussianNB().fit(MELONS[:, :1], RIPE)
    assert_digits(model.predict_proba(query), [[0.40636971, 0.59363029]])


@pytest.mark.parametrize(
    ("ddof", "densities", "n_digits"), [(0, [1.194155, 1.962492], 6), (1, [1.203, 1.959], 3)]
)
def test_class_densities(ddof, densities, n_digits):
    model = GaussianNB(ddof=ddof).fit(MELONS[:, :1], RIPE)
    joint = model.predict_joint_log_proba([[0.697]])[0]
    assert_digits(np.exp(joint) / model.class_prior_, densities, n_digits)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_weights(method):
    X = [[v, v] for v in (-1, -2, -3, -4, -5, 1, 2, 3)]
    options = {"sample_weight": [0.05, 0.05, 0.1, 0.1, 0.1, 0.2, 0.2, 0.2]}
    if method == "partial_fit":
        options["classes"] = [1, 2]
    model = getattr(GaussianNB(), method)(X, [1] * 5 + [2] * 3, **options)
    assert_digits(model.theta_[0], -3.375)
    assert_digits(model.sigma_[0], 1.73437501)
    assert_array_equal(model.predict([[-6, -6], [4, 5]]), [1, 2])
    log_proba = model.predict_log_proba([[-6, -6], [4, 5]])
    assert_digits(log_proba, [[0, -90.665449], [-27.512478, 0]], 6)
    assert_digits(log_proba[1, 1], -1.126e-12, 15)
    queries, labels = [[-6, -6], [-4, -2], [-3, -4], [4, 5]], [1, 1, 2, 2]
    assert model.score(queries, labels) == 0.75
    assert model.score(queries, labels, [0.3, 0.2, 0.4, 0.1]) == pytest.approx(0.6)
