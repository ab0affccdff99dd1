"""Other ways to fit and predict. Each predictor is made from scikit-learn's fitted model."""

from functools import partial

import numba
import numpy as np
import onnxruntime
import skl2onnx


def _log_constants(model):
    return np.log(model.class_prior_) - 0.5 * np.log(2 * np.pi * model.var_).sum(axis=1)


# Fast-math, one pass and no input checks. One loop runs along features, for wide
# rows, and the other along a block of rows; the benchmark takes the faster.
@numba.njit(fastmath=True, inline="always")
def softmax_row(X, i, mean, weight, constants, out):
    best = -1e300
    for k in range(len(constants)):
        total = 0.0
        for j in range(X.shape[1]):
            d = X[i, j] - mean[k, j]
            total += d * d * weight[k, j]
        out[i, k] = constants[k] - total
        best = max(best, out[i, k])
    total = 0.0
    for k in range(len(constants)):
        out[i, k] = np.exp(out[i, k] - best)
        total += out[i, k]
    for k in range(len(constants)):
        out[i, k] *= 1 / total


@numba.njit(fastmath=True, parallel=True)
def _numba_by_row(X, mean, weight, constants, out):
    for i in numba.prange(len(X)):
        softmax_row(X, i, mean, weight, constants, out)
    return out


@numba.njit(fastmath=True)
def _numba_serial(X, mean, weight, constants):
    out = np.empty((len(X), len(constants)))
    for i in range(len(X)):
        softmax_row(X, i, mean, weight, constants, out)
    return out


@numba.njit(fastmath=True, parallel=True)
def _numba_by_block(X, mean, weight, constants, out):
    n_classes, n_features = mean.shape
    for block in numba.prange(-(-len(X) // 4096)):
        tile, scores = np.zeros((n_features, 64)), np.empty((n_classes, 64))
        for start in range(block * 4096, min((block + 1) * 4096, len(X)), 64):
            n = min(64, len(X) - start)
            for i in range(n):
                for j in range(n_features):
                    tile[j, i] = X[start + i, j]
            for k in range(n_classes):
                scores[k] = constants[k]
                for j in range(n_features):
                    m, w = mean[k, j], weight[k, j]
                    for i in range(64):
                        scores[k, i] -= (tile[j, i] - m) ** 2 * w
            for i in range(n):
                best, total = -1e300, 0.0
                for k in range(n_classes):
                    best = max(best, scores[k, i])
                for k in range(n_classes):
                    out[start + i, k] = np.exp(scores[k, i] - best)
                    total += out[start + i, k]
                for k in range(n_classes):
                    out[start + i, k] *= 1 / total
    return out


def numba_predictors(model):
    arrays = model.theta_, 0.5 / model.var_, _log_constants(model)
    n_classes = len(model.classes_)
    # NumPy allocates the output, as it asks for huge pages and Numba does not.
    return [
        lambda X, loop=loop: loop(X, *arrays, np.empty((len(X), n_classes)))
        for loop in (_numba_by_row, _numba_by_block)
    ]


def numba_row_predictor(model):
    mean, weight, constants = model.theta_, 0.5 / model.var_, _log_constants(model)
    return lambda X: _numba_serial(X, mean, weight, constants)


def numpy_predictors(model, dtype=np.float64, labels=False):
    """The square expanded into two matrix products, on blocks of two sizes."""
    squares, linear = -0.5 / model.var_, model.theta_ / model.var_
    constants = (_log_constants(model) + (model.theta_**2 * squares).sum(axis=1))[:, None]
    squares, linear, constants = (a.astype(dtype) for a in (squares, linear, constants))

    def predict(X, step):
        out = np.empty(len(X), np.intp) if labels else np.empty((len(X), len(constants)), dtype)
        for start in range(0, len(X), step):
            block = X[start : start + step].T
            scores = squares @ (block * block)
            scores += linear @ block
            scores += constants
            if labels:
                out[start : start + step] = scores.argmax(axis=0)
                continue
            scores -= scores.max(axis=0)
            np.exp(scores, out=scores)
            scores *= 1 / scores.sum(axis=0)
            out[start : start + step] = scores.T
        return out

    def predict_by_rows(X, step):
        """With the classes along the rows, which suits many of them."""
        out = np.empty(len(X), np.intp) if labels else np.empty((len(X), len(constants)), dtype)
        for start in range(0, len(X), step):
            block = X[start : start + step]
            scores = (block * block) @ squares.T
            scores += block @ linear.T
            scores += constants.T
            if labels:
                out[start : start + step] = scores.argmax(axis=1)
                continue
            scores -= scores.max(axis=1, keepdims=True)
            np.exp(scores, out=scores)
            np.divide(scores, scores.sum(axis=1, keepdims=True), out=out[start : start + step])
        return out

    step = max(256, 2**17 // sum(model.theta_.shape))
    return [partial(way, step=n) for way in (predict, predict_by_rows) for n in (step, 8 * step)]


def onnx_session(model, n_threads=0):
    """ONNX Runtime at its quickest: in float32, and without the map of labels."""
    example = np.zeros((1, model.n_features_in_), np.float32)
    graph = skl2onnx.to_onnx(model, example, options={"zipmap": False})
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = n_threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
    return lambda X: session.run(["probabilities"], {"X": X})[0]


def onnx_predictor(model):
    # Its graph makes rows × classes × features temporaries, so blocks are quicker.
    run, step = onnx_session(model), max(1, 2**20 // model.theta_.size)
    return lambda X: np.concatenate([run(X[i : i + step]) for i in range(0, len(X), step)])


def mlpack_predictor(X, y):
    import mlpack  # only one table needs it

    # Its columns follow the order in which the labels first appear.
    order = np.argsort(y, kind="stable")
    model = mlpack.nbc(training=X[order], labels=y[order])["output_model"]
    return lambda X: mlpack.nbc(input_model=model, test=X)["probabilities"]


@numba.njit(fastmath=True, parallel=True)
def _numba_sums(X, y, n_classes):
    n_threads = numba.get_num_threads()
    step = -(-len(X) // n_threads)
    totals = np.zeros((n_threads, 3, n_classes, X.shape[1]))
    for t in numba.prange(n_threads):
        counts = np.zeros(n_classes)
        sums, squares = np.zeros((n_classes, X.shape[1])), np.zeros((n_classes, X.shape[1]))
        rows, labels = X[t * step : (t + 1) * step], y[t * step : (t + 1) * step]
        for i in range(len(rows)):
            k = np.uint64(labels[i])
            counts[k] += 1
            for j in range(rows.shape[1]):
                sums[k, j] += rows[i, j]
                squares[k, j] += rows[i, j] ** 2
        totals[t, 0], totals[t, 1], totals[t, 2] = counts[:, None], sums, squares
    return totals


def numba_fit(X, y):
    """Means and variances from plain sums, for labels that are already 0, 1, 2, ..."""
    counts, sums, squares = _numba_sums(X, y, y.max() + 1).sum(axis=0)
    return sums / counts, squares / counts - (sums / counts) ** 2
