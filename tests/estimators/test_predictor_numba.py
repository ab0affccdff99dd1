"""The predictor inside Numba."""

import gc
import weakref

import numpy as np
import pytest
from support import D_LABELS, D, blobs, run_python

from fastgnb import GaussianNB, MixedNB

numba = pytest.importorskip("numba")
X, Y = blobs(40)


@numba.njit(nogil=True)
def label_of(predictor, x):
    return predictor.predict(x)


@numba.njit(nogil=True)
def proba_of(predictor, x, out):
    return predictor.predict_proba(x, out)


@pytest.mark.parametrize("rows", [X, np.asfortranarray(X, np.float32), X.astype(np.int16)])
def test_same_bits_as_the_model(rows):
    model = GaussianNB().fit(X, Y)
    predictor, out = model.predictor(), np.empty(3)
    for x in rows:
        assert proba_of(predictor, x, out) is out
        assert out.tolist() == list(model.predict_proba_one(x).values())


def test_bounds():
    predictor = GaussianNB(bounds={0: (1, 2.5)}).fit(D, D_LABELS).predictor()
    free, out = GaussianNB().fit(D, D_LABELS), np.empty(2)
    for x, read_as in [(-1e9, 1), (2.0, 2), (6.0, 2.5)]:
        proba_of(predictor, np.array([x]), out)
        assert out.tolist() == list(free.predict_proba_one([read_as]).values())


@pytest.mark.parametrize(
    "labels",
    [np.array([2**62 + 1, -1, 7]), np.array([3.0, 1, 2]), np.array(["é", "😀b", "c"], object)],
)
def test_predict_gives_labels(labels):
    model = GaussianNB().fit(X, labels[Y])
    assert [label_of(model.predictor(), x) for x in X] == model.predict(X).tolist()


def test_bins_weights_and_learnt_gaps():
    rows = [[1, "a"], [2, "a"], [3, None], [10, "b"], [2, None], [None, None]]
    model = MixedNB(bins={0: [5]}, feature_weights=[2, 0.5], missing="learn")
    predictor = model.fit(rows, [0, 0, 0, 0, 1, 1]).predictor()
    queries = [*rows, [6, "unseen"]]
    for row in queries:
        found = proba_of(predictor, predictor.encode(row), np.empty(2))
        assert found.tolist() == list(model.predict_proba_one(row).values())


def test_labels_without_a_numba_type_have_an_index():
    predictor = GaussianNB().fit(D, np.array([0, 0, 2**70, 2**70], object)).predictor()
    with pytest.raises(numba.TypingError, match="use predict_index"):
        label_of(predictor, D[3])
    call = numba.njit(lambda p, x: (p.predict_index(x), p.n_features_in_, p.n_classes))
    assert call(predictor, D[3]) == (1, 1, 2)


def test_bad_rows_raise_and_leak_nothing():
    predictor = MixedNB().fit([["r", 0.0], ["g", 1.0]], [0, 1]).predictor()
    for x, n_out, message in [
        ([0, np.inf], 2, "infinity"),
        ([2, 0], 2, "position in categories_"),
        ([0], 2, "one value for each feature"),
        ([0, 0], 3, "one value for each class"),
    ]:
        with pytest.raises(ValueError, match=message):
            proba_of(predictor, np.array(x, float), np.empty(n_out))
    with pytest.raises(ValueError, match="contiguous"):
        proba_of(predictor, np.zeros(2), np.empty(4)[::2])
    alive = weakref.ref(predictor)
    del predictor
    gc.collect()
    assert alive() is None


def test_wrong_types_do_not_compile():
    predictor = GaussianNB().fit(D, D_LABELS).predictor()
    for out in (np.frombuffer(bytes(16)), np.zeros(2, int)):
        with pytest.raises(numba.TypingError, match="out must be a writable array of float64"):
            proba_of(predictor, np.zeros(2), out)
    with pytest.raises(numba.TypingError, match="A row must be an array of real numbers"):
        label_of(predictor, np.zeros((1, 2)))


@pytest.mark.parametrize("labels", [D_LABELS, list("aabb")])
def test_compiled_code_can_hand_it_back(labels):
    pair = tuple(GaussianNB().fit(D, labels).predictor() for _ in range(2))
    assert numba.njit(lambda pair, i: pair[i])(pair, 1) is pair[1]
    assert label_of(pair[1], D[3]) == labels[3]
    alive = weakref.ref(pair[1])
    del pair
    gc.collect()
    assert alive() is None


def test_it_cannot_be_kept_where_prange_would_lose_its_errors():
    predictor = GaussianNB().fit(D, D_LABELS).predictor()

    @numba.experimental.jitclass([("predictor", numba.typeof(predictor))])
    class Holder:
        def __init__(self, predictor):
            self.predictor = predictor

    for keep in (
        Holder,
        lambda p: numba.typed.List([p]),
        numba.njit(lambda p: {0: p}),
        numba.njit(lambda p: [p]),
    ):
        with pytest.raises(numba.TypingError, match="as an argument, alone or in a tuple"):
            keep(predictor)


@pytest.mark.parametrize(
    "label_sets",
    [
        [np.array([1, 2], np.int8), np.array([5, 2**40, 7]), np.array([1, 2, 3, 4], np.uint64)],
        [
            np.array(["a", "b"]),
            np.array(["longer", "é" * 300, "😀"]),
            np.array(["x", "yy"], object),
        ],
    ],
)
def test_a_retrained_model_is_not_compiled_for(label_sets):
    serve = numba.njit(lambda p, x, out: (p.predict(x), p.predict_proba(x, out).sum()))
    for n_features, labels in enumerate(label_sets, 1):
        rows = np.arange(len(labels)).repeat(n_features).reshape(-1, n_features)
        predictor = (
            MixedNB(categorical_features=range(n_features - 1)).fit(rows, labels).predictor()
        )
        for row, label in zip(rows, labels, strict=True):
            out = np.empty(predictor.n_classes)
            assert serve(predictor, predictor.encode(row), out) == (label, pytest.approx(1))
    assert len(serve.signatures) == 1


def test_text_labels_compare_convert_and_are_stored():
    @numba.njit
    def use(predictor, x, labels):
        labels[0] = predictor.predict(x)
        return predictor.predict(x) == labels[0], str(predictor.predict(x)) + "!"

    labels = np.zeros(1, "U4")
    assert use(GaussianNB().fit(D, ["a", "a", "bé", "bé"]).predictor(), D[3], labels) == (1, "bé!")
    assert labels.tolist() == ["bé"]


PARALLEL = """
import fastgnb, numba, sys, tracemalloc
import numpy as np

@numba.njit
def label_of(predictor, x):
    return predictor.predict(x)

@numba.njit(parallel=True, nogil=True, cache=True)
def labels_of(pair, X):
    labels = np.zeros(len(X), np.int64)
    for i in numba.prange(len(X)):
        labels[i] = label_of(pair[0], X[i])
    return labels

@numba.njit(parallel=True, cache=True)
def fill(predictor, X, out):
    for i in numba.prange(len(X)):
        predictor.predict_proba(X[i], out[i])

predictor = fastgnb.GaussianNB().fit([[0], [2], [4], [6]], [0, 0, 1, 1]).predictor()
good, out, n_raised = np.full((8, 1), 5.0), np.zeros((8, 2)), 0
for row in range(8):
    X = good.copy()
    X[row] = np.nan
    for call in (lambda: labels_of((predictor, 0), X), lambda: fill(predictor, X, out)):
        try:
            call()
        except ValueError as error:
            n_raised += error.args[0].startswith("The row contains infinity, or NaN")
print(n_raised, labels_of((predictor, 0), good).tolist())

X = np.full((100_000, 1), np.nan)
n_references = sys.getrefcount(X)
tracemalloc.start()
try:
    labels_of((predictor, 0), X)
except ValueError:
    pass
assert sys.getrefcount(X) == n_references
assert tracemalloc.get_traced_memory()[0] < len(X), "the result was not freed"
"""


def test_a_bad_row_in_prange_raises_in_the_caller_and_frees_the_arrays(tmp_path):
    (tmp_path / "script.py").write_text(PARALLEL)
    # The second run takes its code from the cache.
    for layer in ("default", "workqueue"):
        printed = run_python("-B", "script.py", cwd=tmp_path, NUMBA_THREADING_LAYER=layer)
        assert printed.strip() == f"16 {[1] * 8}"


SCRIPT = """
import imports, fastgnb, numba
import numpy as np

predictor = fastgnb.GaussianNB().fit([[0], [2], [4], [6]], [10, 10, 20, 20]).predictor()
try:
    numba.njit(lambda x: predictor.predict(x))(np.ones(1))
except numba.TypingError as error:
    print("as an argument" in str(error))

@numba.njit(cache=True)
def label_or_zero(predictor, x):
    try:
        return predictor.predict(x)
    except Exception:
        return 0

@numba.njit(parallel=True, cache=True)
def labels_of(predictor, X, labels, out):
    for i in numba.prange(len(X)):
        labels[i] = label_or_zero(predictor, X[i])
        if labels[i]:
            predictor.predict_proba(X[i], out[i])
    return labels

out = np.zeros((4, 2))
print(labels_of(predictor, np.array([[1], [5], [5], [np.nan]]), np.ones(4, int), out), out.sum(1))
print(sum(labels_of.stats.cache_hits.values()))
"""


def test_prange_and_the_cache_in_either_order_of_imports(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    for n_hits, order in enumerate(["numba, fastgnb", "fastgnb, numba"]):
        (tmp_path / "imports.py").write_text(f"import {order}")
        lines = run_python("-B", "script.py", cwd=tmp_path).splitlines()
        assert lines == ["True", "[10 20 20  0] [1. 1. 1. 0.]", str(n_hits)]
