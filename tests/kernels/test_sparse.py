import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import assert_predictions, assert_statistics
from support import METHODS, assert_same_statistics, blobs

from fastgnb import GaussianNB

sparse = pytest.importorskip("scipy.sparse")

X, Y = blobs(60, 20)
X = (X * 4).round() * (np.random.default_rng(0).random(X.shape) < 0.4)


def assert_as_dense(matrix):
    dense = matrix.toarray()
    model, expected = GaussianNB().fit(matrix, Y), GaussianNB().fit(dense, Y)
    assert_same_statistics(model, expected)
    for name in METHODS:
        result = getattr(expected, name)(dense)
        tolerance = 1e-6 if result.dtype == np.float32 else 1e-11
        assert_allclose(getattr(model, name)(matrix), result, rtol=tolerance, atol=1e-12)
        assert getattr(model, name)(matrix).dtype == result.dtype


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "lil", "dok", "dia"])
def test_formats(form, kind):
    assert_as_dense(getattr(sparse, f"{form}_{kind}")(X))


@pytest.mark.parametrize("dtype", [bool, np.int8, np.float32])
def test_value_types(dtype):
    assert_as_dense(sparse.csr_array(X.astype(dtype)))


@pytest.mark.parametrize("index_type", [np.int32, np.int64])
def test_duplicates_and_unsorted_indices(index_type):
    rng = np.random.default_rng(0)
    matrix = sparse.csr_array((rng.random(900), rng.integers(20, size=900), np.arange(61) * 15))
    matrix.indices, matrix.indptr = (a.astype(index_type) for a in (matrix.indices, matrix.indptr))
    before = matrix.indices.copy()
    matrix.has_canonical_format = True
    assert_as_dense(matrix)
    assert_array_equal(matrix.indices, before)


def test_no_entries_and_one_row():
    assert_as_dense(sparse.csr_array(X.shape))
    model = GaussianNB().fit(X, Y)
    row = sparse.csr_array(X[:1])
    assert model.predict_one(row) == model.predict_one(X[0])
    assert_array_equal(model.explain(row).contributions, model.explain(X[0]).contributions)


def test_a_very_light_row_that_lacks_a_feature():
    X, weights = np.array([[3.0]] * 9 + [[0]]), [*np.geomspace(1e-18, 0.7, 9), 1e-30]
    assert_statistics(
        GaussianNB().fit(sparse.csr_array(X), [0] * 10, weights), X, [0] * 10, weights
    )


def test_words_that_each_class_never_saw_cancel():
    counts = np.array([[1, 0, 1, 1], [1, 0, 2, 1], [0, 1, 3, 0], [0, 1, 5, 0]], float)
    model = GaussianNB().fit(sparse.csr_array(counts), [0, 0, 1, 1])
    queries = [[1, 1, 2, 0.5], [0, 0, 2, 0.5], [0.5, 0.5, 2, 0.5], [0, 0, 0, 0]]
    assert_predictions(model, queries, sparse.csr_array)


@pytest.mark.parametrize("form", ["csr", "csc", "bsr"])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda m: m.indices.__setitem__(3, 10**6),
        lambda m: m.indices.__setitem__(3, -1),
        lambda m: m.indptr.__setitem__(2, 10**6),
        lambda m: m.indptr.__setitem__(0, -4),
        lambda m: m.indptr.__setitem__(-1, 10**6),
        lambda m: setattr(m, "indptr", m.indptr[:-1]),
        lambda m: setattr(m, "data", m.data[:-1]),
        lambda m: setattr(m, "indices", m.indices.astype(float)),
    ],
)
def test_malformed_indices(form, spoil):
    matrix, model = sparse.csr_array(X).asformat(form), GaussianNB().fit(X, Y)
    spoil(matrix)
    for call in (model.predict, lambda X: model.fit(X, Y)):
        with pytest.raises(ValueError, match="Malformed sparse matrix"):
            call(matrix)


def test_stored_nans_are_gaps_and_absent_entries_are_zeros():
    gappy = np.where(np.random.default_rng(1).random(X.shape) < 0.1, np.nan, X)
    model = GaussianNB(missing="ignore").fit(sparse.csr_array(gappy), Y)
    assert_statistics(model, gappy, Y)
    assert_predictions(model, [*gappy[:3], np.full(X.shape[1], np.nan)], sparse.csr_array)


def test_refusals():
    matrix = sparse.coo_array(X)
    model = GaussianNB().fit(X, Y)
    matrix.data[5] = np.nan
    for call in (model.predict, lambda X: model.fit(X, Y)):
        with pytest.raises(ValueError, match=f"NaN.*column {matrix.col[5]}, row {matrix.row[5]}"):
            call(matrix)
    matrix.col[0] = 10**6
    with pytest.raises(ValueError, match="exceeds"):
        model.predict(matrix)


def test_memory_follows_the_entries():
    n = 100_000
    matrix = sparse.csr_array((np.ones(n), np.arange(n), np.arange(n + 1)))
    tracemalloc.start()
    y = np.arange(n) % 2
    assert GaussianNB().fit(matrix, y).score(matrix, y) == 1
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 100e6
