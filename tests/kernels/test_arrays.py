"""Arrays of every type and layout give the results of clean float64 data."""

import array
import collections
import ctypes
import datetime
import functools
import itertools
import mmap
import sys
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import D_LABELS, D, assert_identical, assert_same_statistics, blobs

import fastgnb
from fastgnb import GaussianNB

X, Y = blobs(333, 13)
X = np.abs(X * 10).round()


def unaligned(X):
    memory = np.zeros(X.nbytes + 1, np.uint8)
    view = memory[1:].view(X.dtype).reshape(X.shape)
    view[:] = X
    return view


LAYOUTS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "every other row": lambda X: X.repeat(2, axis=0)[::2],
    "every other column": lambda X: X.repeat(2, axis=1)[:, ::2],
    "leading columns": lambda X: np.hstack([X, X])[:, : X.shape[1]],
    "rows reversed": lambda X: X[::-1].copy()[::-1],
    "both reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "Fortran, strided": lambda X: np.asfortranarray(X.repeat(3, axis=0))[::3],
    "unaligned": unaligned,
    "swapped": lambda X: X.astype(X.dtype.newbyteorder()),
    "masked": np.ma.array,
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", "?bhilqBHILQefdg")
def test_types_and_layouts(dtype, layout):
    typed = (X > 9 if dtype == "?" else X).astype(dtype)
    clean, held = typed.astype(float), LAYOUTS[layout](typed)
    expected, model = GaussianNB().fit(clean, Y), GaussianNB().fit(held, Y)
    assert_identical(model, expected)
    for rows in (slice(None), slice(1), slice(5)):
        assert_array_equal(expected.predict_proba(held[rows]), expected.predict_proba(clean[rows]))
    assert model.predict_proba(held).dtype == (np.float32 if dtype in "ef" else np.float64)
    assert model.predict_proba(clean).dtype == np.float64
    assert_array_equal(held, typed)


@pytest.mark.parametrize("dtype", "bhilqBHILQ")
def test_extreme_integers(dtype):
    X = np.array([[np.iinfo(dtype).min], [np.iinfo(dtype).max]], dtype)
    assert_array_equal(GaussianNB().fit(X, [0, 1]).theta_, X.astype(float))


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize(
    "hold",
    [np.ndarray.tolist, list, np.matrix, memoryview, lambda X: X.astype(object),
     lambda X: tuple(map(tuple, X.astype(int).tolist())), lambda X: [list(row) for row in X]],
)  # fmt: skip
def test_other_containers(hold):
    assert_identical(GaussianNB().fit(hold(X), Y), GaussianNB().fit(X, Y), hold(X))


@pytest.mark.filterwarnings("ignore:The unit of the quantity")
@pytest.mark.parametrize(("library", "hold"), [("xarray", "DataArray"), ("pint", "Quantity")])
def test_array_wrappers(library, hold):
    held = getattr(pytest.importorskip(library), hold)(X)
    assert_identical(GaussianNB().fit(held, Y), GaussianNB().fit(X, Y), held)


@pytest.mark.parametrize(
    "hold", [collections.deque, functools.partial(array.array, "d"), np.ma.array]
)
def test_other_rows(hold):
    model = GaussianNB().fit(X, Y)
    assert model.predict_proba_one(hold(X[0])) == model.predict_proba_one(X[0])


def test_true_may_be_any_byte():
    flags = np.array([[0, 255], [2, 1]], np.uint8).view(bool)
    assert_array_equal(GaussianNB().fit(flags, [0, 1]).theta_, [[0, 1], [1, 1]])


def test_broadcast_rows_and_columns():
    model = GaussianNB().fit(X, Y)
    for repeated in (np.broadcast_to(X[0], X.shape), np.broadcast_to(X[:, :1], X.shape)):
        assert_array_equal(model.predict_proba(repeated), model.predict_proba(repeated.copy()))
        assert_identical(GaussianNB().fit(repeated, Y), GaussianNB().fit(repeated.copy(), Y))


@pytest.mark.skipif(sys.platform != "linux", reason="calls mprotect")
@pytest.mark.parametrize("order", "CF")
def test_nothing_is_read_past_the_end(order):
    size = 64 * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), np.float64)
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + size), 1, 0) == 0
    for shape in itertools.product([3, 8, 32, 33, 64, 71], [1, 3, 8, 13, 130, 259]):
        data, y = blobs(*shape, 2)
        edge = memory[size // 8 - data.size : size // 8].reshape(shape, order=order)
        edge[:] = data
        assert_identical(GaussianNB().fit(edge, y), GaussianNB().fit(data, y), edge)


def test_read_only_memmap(tmp_path):
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert_identical(GaussianNB().fit(mapped, Y), GaussianNB().fit(X, Y), mapped)


def test_float64_training_ends_float32_output():
    single = X.astype(np.float32)
    model = GaussianNB().fit(single, Y).partial_fit(single[:1], Y[:1])
    assert model.predict_log_proba(single).dtype == np.float32
    assert model.theta_.dtype == np.float64
    assert model.partial_fit(X[:1], Y[:1]).predict_log_proba(single).dtype == np.float64


@pytest.mark.parametrize(
    "classes",
    [
        np.array([-5, 2**62]),
        np.array([1, 200], np.uint8),
        np.array([1, 300], ">i2"),
        np.array([1, 3], np.int32),
        np.array([False, True]),
        np.array([-0.0, 3.0]),
        np.array(["a", "ü"]),
        np.array(["a long label, first", "a long label, last"]),
        np.array([b"one", b"two"]),
        np.array(["a", "b"], object),
        np.array([2**70, 2**70 + 1], object),
        np.array(["2020-01-01", "2021-01-01"], "M8[ns]"),
        np.array([datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)]),
    ],
    ids=repr,
)
def test_labels(classes):
    y = classes[::-1][D_LABELS]
    model = GaussianNB().fit(D, y).partial_fit(D, y, classes).partial_fit(D[:1], y[:1])
    assert_array_equal(model.classes_, classes, strict=True)
    assert_array_equal(model.predict(D), y, strict=True)
    assert model.learn_one([6], classes[0]).predict_one([6]) == classes[0]
    assert model.score(D, list(y)) == 1
    assert_array_equal(model.class_count_, [5, 5])


def test_predicted_objects_are_counted_references():
    y = np.array([2**70, 2**71], object)[D_LABELS]
    model, label = GaussianNB().fit(D, y), y[0]
    before = sys.getrefcount(label)
    predicted = model.predict(np.zeros((1000, 1)))
    assert sys.getrefcount(label) == before + 1000
    del predicted
    assert sys.getrefcount(label) == before


@pytest.mark.skipif(np.__version__ < "2", reason="needs StringDType")
def test_classes_as_variable_width_strings():
    model = GaussianNB().fit(D, D_LABELS)
    model.classes_ = np.array(["low", "high" * 20], "T")
    assert_array_equal(model.predict(D), model.classes_[D_LABELS], strict=True)


class Tensor:
    """As a PyTorch scalar: hashed by identity."""

    ndim = 0

    def __init__(self, value):
        self.item = lambda: value


@pytest.mark.parametrize("hold", [np.array, Tensor])
def test_labels_that_are_scalar_arrays(hold):
    for y in ([hold(k) for k in (0, 0, 1, 1)], [0, hold(0), 1, hold(1)]):
        assert_identical(GaussianNB().fit(D, y), GaussianNB().fit(D, D_LABELS))


@pytest.mark.parametrize("y", [[1 + 0j], [1, 1 + 0j]])
def test_a_complex_label_is_refused_in_any_batch(y):
    with pytest.raises(ValueError, match="Unknown label type"):
        GaussianNB().fit(D, D_LABELS).partial_fit(D[: len(y)], y)


@pytest.mark.parametrize("start", [0, 5, -3, 2**63 - 4, -(2**63)])
@pytest.mark.parametrize("stray", [-(2**63), -4, 4, 2**32, 2**63 - 1])
def test_a_stray_label_among_a_range(start, stray):
    y = np.random.default_rng(0).integers(4, size=140_000) + start
    y[[1, 70_001]] = stray
    classes, counts = np.unique(y, return_counts=True)
    model = GaussianNB().fit(np.zeros((len(y), 1)), y)
    assert_array_equal(model.classes_, classes)
    assert_array_equal(model.class_count_, counts)


def test_labels_are_equal_by_value():
    assert GaussianNB().fit(D, np.array([0.0, -0.0, 1, 1])).classes_.tolist() == [0, 1]
    assert GaussianNB().fit(D, [-1, -1, 2**63 + 1, 2**63]).classes_[2] == 2**63 + 1
    assert GaussianNB().fit(D, D_LABELS).score(D, [0.0, 7.0, True, 1]) == 0.75
    with pytest.raises(ValueError, match="mix of labels"):
        GaussianNB().fit(D, D_LABELS).score(D, list("0011"))


@pytest.mark.parametrize("kind", [int, "U9", object])
def test_many_labels_in_a_long_vector(kind):
    y = np.random.default_rng(0).zipf(1.7, 300_000).astype(kind)
    classes, counts = np.unique(y, return_counts=True)
    model = GaussianNB().fit(np.zeros((len(y), 1)), y)
    assert_array_equal(model.classes_, classes)
    assert_array_equal(model.class_count_, counts)


@pytest.mark.parametrize("y", [D_LABELS[:, None], D_LABELS[:, None].tolist()])
def test_a_column_of_labels_warns(y):
    with pytest.warns(UserWarning, match="A column-vector y was passed"):
        assert_same_statistics(GaussianNB().fit(D, y), GaussianNB().fit(D, D_LABELS))


def test_inputs_are_not_kept():
    inputs = [X.copy(), Y.copy(), np.arange(3), np.ones(len(Y))]
    counts = [sys.getrefcount(each) for each in inputs]
    model = GaussianNB().partial_fit(*inputs)
    assert [sys.getrefcount(each) for each in inputs] == counts
    inputs[2][:] = 7
    assert_allclose(model.classes_, [0, 1, 2])


@pytest.mark.parametrize("layout", ["C", "Fortran", "every other column", "swapped", "masked"])
def test_peak_memory(layout):
    fastgnb.set_num_threads(2)
    y = np.arange(400_000) % 3
    X = LAYOUTS[layout](np.random.default_rng(0).random((len(y), 30)))
    tracemalloc.start()
    output = GaussianNB().fit(X, y).predict_proba(X)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < output.nbytes + 8 * len(y) + 16e6
