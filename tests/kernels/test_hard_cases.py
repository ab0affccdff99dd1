"""Inputs on which scikit-learn is wrong, and their kin."""

import ctypes
import platform
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import assert_predictions
from support import D_LABELS, P5, D, assert_p5, assert_same_statistics

from fastgnb import GaussianNB


def by_hand(theta, var):
    model = GaussianNB()
    model.classes_ = np.arange(len(theta))
    model.theta_, model.var_ = np.array(theta, float), np.array(var, float)
    model.class_count_ = np.ones(len(theta))
    model.class_prior_ = model.class_count_ / len(theta)
    return model


@pytest.mark.parametrize(("dtype", "far"), [("f8", 1e5), ("f8", 1e308), ("f4", 2), ("f4", 1e38)])
def test_a_constant_column_changes_nothing(dtype, far):
    model = GaussianNB().fit(np.hstack([D, 0 * D]).astype(dtype), D_LABELS)
    assert_p5(model, np.array([[5, far]], dtype))


@pytest.mark.parametrize("far", [1e17, 1e160, 1.7e308])
def test_far_queries(far):
    model = GaussianNB().fit(D, D_LABELS)
    assert_array_equal(model.predict_proba([[far], [-far]]), [[0, 1], [1, 0]])
    assert_predictions(model, [[far], [5], [-far]])


def test_constant_data_gives_the_priors():
    model = GaussianNB().fit([[0.1]] * 7, [0] + [1] * 6)
    assert_array_equal(model.theta_, 0.1)
    assert_allclose(model.predict_proba([[0.1], [9]]), [[1 / 7, 6 / 7]] * 2)
    assert_allclose(model.predict_joint_log_proba([[9]]), np.log([[1 / 7, 6 / 7]]))


def test_float32_far_from_zero():
    X = np.tile(D + 1e6, (10_000, 2)).astype(np.float32)
    assert_allclose(GaussianNB().fit(X, np.tile(D_LABELS, 10_000)).var_, 1, rtol=1e-8)


def test_one_row_at_a_time():
    model = GaussianNB()
    for x, label in zip([1, 1, 4, 6], D_LABELS, strict=True):
        model.partial_fit([[x]], [label], classes=[0, 1])
    assert_array_equal(model.predict_proba([[5]]), [[0, 1]])


def test_epsilon_follows_all_rows():
    X, y = [[0, 0], [1, 1], [0, 2], [1, 3], [2e5, 0.5], [-2e5, 0.5]], [0, 0, 1, 1, 0, 0]
    model = GaussianNB(smoothing="shared")
    model.partial_fit(X[:4], y[:4], [0, 1]).partial_fit(X[4:], y[4:])
    assert_allclose(model.var_[:, 1], [13.458333, 13.583333], atol=1e-6)
    assert_same_statistics(model, GaussianNB(smoothing="shared").fit(X, y))


def test_weights_are_frequencies():
    assert_p5(GaussianNB().fit([*D, [1e6]], [*D_LABELS, 1], [1, 1, 1, 1, 0]))
    assert_p5(GaussianNB().fit(D, D_LABELS, [1e-9] * 4))
    assert_p5(GaussianNB().fit(D, D_LABELS, [5e-324] * 4))
    repeated = GaussianNB(ddof=1).fit(D[[0, 1, 1, 1, 2, 3]], [0, 0, 0, 0, 1, 1])
    assert_same_statistics(GaussianNB(ddof=1).fit(D, D_LABELS, [1, 3, 1, 1]), repeated)


def test_an_unseen_class_never_wins():
    model = GaussianNB(priors=[0.4, 0.4, 0.2]).partial_fit(D, D_LABELS, [0, 1, 2])
    assert_allclose(model.predict_proba([[0]]), [[0.99999386, 0.00000614, 0]], atol=1e-8)
    assert model.theta_[2] == 0
    assert model.var_[2] == model.epsilon_
    assert_predictions(model, [[0], [1e200]])


def test_no_class_can_win():
    model = GaussianNB(priors=[0, 1]).fit(D, D_LABELS, [1, 1, 0, 0])
    with pytest.raises(ValueError, match="No class has both weight and a positive prior"):
        model.predict([[0]])


@pytest.mark.parametrize("scale", [1e170, 1e-170, 1e-320])
@pytest.mark.parametrize("X", [D, np.array([[0.0], [1], [-1], [0], [2], [-2]])])
def test_data_out_of_range(X, scale):
    y = np.arange(len(X)) * 2 // len(X)
    with pytest.raises(ValueError, match="rescale"):
        GaussianNB().fit(X * scale, y)
    with pytest.raises(ValueError, match="rescale"):
        model = GaussianNB()
        for row, label in zip(X * scale, y, strict=True):
            model.learn_one(row, label)
        model.predict(X * scale)


@pytest.mark.parametrize("scale", [1e150 / 6, 1e-140])
def test_data_at_the_ends_of_the_range(scale):
    assert_p5(GaussianNB().fit(D * scale, D_LABELS), [[5 * scale]])


def test_a_wide_column_drowns_a_narrow_one_only_under_shared_smoothing():
    X, query = np.hstack([D / 1000, [[-1e6], [1e6], [-1e6], [1e6]]]), [[0.005, 0]]
    with pytest.warns(UserWarning, match="Smoothing drowns") as w:
        model = GaussianNB(smoothing="shared").fit(X, D_LABELS)
    assert w[0].filename == __file__
    assert_allclose(model.predict_proba(query), 0.5, atol=1e-6)
    with warnings.catch_warnings(action="error"):
        proba = GaussianNB().fit(X, D_LABELS).predict_proba(query)
        assert_allclose(proba, [[0.02777217, 0.97222783]], atol=1e-8)
        assert_p5(GaussianNB(smoothing="per_feature").fit(X, D_LABELS), query)


def test_zero_variance_without_smoothing():
    X = [[1], [1], [4], [6]]
    message = "Class 'a' has zero variance in feature 0.*var_smoothing"
    with pytest.raises(ValueError, match=message):
        GaussianNB(var_smoothing=0).fit(X, list("aabb"))
    stream = GaussianNB(var_smoothing=0).partial_fit(X, list("aabb"), ["a", "b"])
    with pytest.raises(ValueError, match=message):
        stream.predict(X)
    assert stream.partial_fit([[2]], ["a"]).predict([[1]]) == "a"
    assert_p5(GaussianNB(var_smoothing=0).fit(np.hstack([D, 0 * D]), D_LABELS), [[5, 1]])


@pytest.mark.parametrize("far", [1e3, 1e9, 1e30, 1e200])
def test_a_huge_term_that_only_the_leaders_share(far):
    model = by_hand([[1, 0], [5, 0], [3, 0]], [[1, 1], [1, 1], [1, 0.5]])
    assert_allclose(model.predict_proba([[5, far]] * 40), [[*P5[0], 0]] * 40, atol=1e-8)
    assert_predictions(model, [[5, far], [5, 0]])


@pytest.mark.parametrize("far", [1e4 / 3, 1e7 / 3, 1e9 / 3])
def test_huge_terms_of_opposite_sign(far):
    model = by_hand([[1, 0.1, 0.1], [5, 0.1, 0.1]], [[1, 0.3, 0.7], [1, 0.7, 0.3]])
    assert_allclose(model.predict_proba([[5, far, far]]), P5, atol=1e-8)
    assert_predictions(model, [[5, far, far], [5, 0, 0], [4, far, np.nextafter(far, 0)]])


def test_terms_that_overflow_on_the_way_keep_the_variances_share():
    model = by_hand(
        [[-8e149, 8e149, 0], [8e149, -8e149, 0]], [[1e298, 1e298, 1], [1e298, 1e298, 16]]
    )
    model.set_params(missing="ignore").theta_ = model.theta_
    assert_allclose(model.predict_proba([[2.0**525, 2.0**525, 0]]), [[0.8, 0.2]])


@pytest.mark.skipif(
    platform.machine() != "x86_64" or platform.libc_ver()[0] != "glibc", reason="sets MXCSR"
)
def test_a_process_that_flushes_subnormals_to_zero():
    libm, usual = ctypes.CDLL("libm.so.6"), (ctypes.c_uint32 * 8)()
    libm.fegetenv(usual)
    flushing = (ctypes.c_uint32 * 8)(*usual[:7], usual[7] | 0x8040)
    libm.fesetenv(flushing)
    try:
        model = GaussianNB().fit(D[:3], D_LABELS[:3]).learn_one([6], 1)
        proba = model.predict_proba([[5]])
    finally:
        libm.fesetenv(usual)
    assert_allclose(proba, P5, atol=1e-8)


def test_ties_go_to_the_first_class():
    rng = np.random.default_rng(0)
    for _ in range(50):
        theta, var = rng.normal(size=11), rng.uniform(0.5, 2, 11)
        model = by_hand([theta, theta[::-1], theta], [var, var[::-1], var])
        half = rng.normal(size=(40, 11))
        assert not model.predict(half + half[:, ::-1]).any()
    model = GaussianNB().fit(D, D_LABELS)
    assert_array_equal(model.predict([[3], [np.nextafter(3, 4)]]), [0, 1])
