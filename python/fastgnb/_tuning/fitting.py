"""Fitting feature weights and the calibration to held-out rows, by penalised maximum likelihood.

Arrays have the rows last: (n_classes, n_rows), or (n_features, n_classes, n_rows).
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from fastgnb._types import Array

# Each feature's costs are the bulk of the work, and this type halves it. No sum of such
# costs overflows it.
COST, LARGEST_COST = np.float32, 1e25
# So few are summed in float64, where the order of the rows does not show in the weights.
FEW_COSTS = 2**15
# However large the weights, so much of the penalties stays, and with it a finite optimum.
MOST_ROWS_COUNTED = 1e6
# Only the heaviest classes get a bias of their own, as a Newton step's time is cubic in their
# number. In a sample with more classes, the rest have too few rows to tell one from noise.
MOST_BIASES = 128

# Each parameter has a normal prior with one of these standard deviations. A class's bias:
BIAS_DEVIATION = 1.0
# A feature's weight around the weights' mean, and around 1, which only settles what is left open:
WEIGHT_DEVIATION, PLAIN_WEIGHT_DEVIATION = 0.7, 10.0
# This share of noise features help on held-out rows: those with a χ² over 1 in the whole sample.
HELPFUL_NOISE = 0.32
# The curve's parameters, which are these three and then the biases:
LOG_SCALE, LOG_POWER, PRIOR_SLOPE, N_SHARED = range(4)
SHARED_DEVIATIONS = np.array([5.0, 3.0, 1.0])
# Limits on a deficit, and on the logarithms of scale and power, within which nothing can overflow.
LARGEST_DEFICIT, LARGEST_LOG = 1e150, 200

# Iterative scaling is slow only for a class that stands apart, whose bias then hardly matters.
SCALING_ROUNDS = 30

# Newton's steps converge quadratically; a few dozen are needed only from a very poor start.
MOST_STEPS = 100
# A step that promises less than this, in the log-likelihood of all rows, is not worth its time.
LEAST_GAIN = 0.1
# After a step that promised less than so many times that, the next would not be.
LAST_STEP_RATIO = 20
# A quadratic model of the loss does not hold much further.
LONGEST_STEP = 3.0
# Armijo's rule: a step must bring this share of the decrease that the slope promises.
SUFFICIENT_DECREASE = 1e-4
# Directions that are flatter than this, relative to the parameters' own curvatures, are rounding.
LEAST_CURVATURE = 1e-10
# The most multiplications that OpenBLAS leaves to one thread, and the fewest columns worth a call.
SERIAL_PRODUCT, LEAST_PIECE = 2**18, 32


class LogLoss:
    """The mean log-loss of logits, on rows of known classes."""

    def __init__(self, classes: Array, weights: Array, can_win: Array, counts: Array) -> None:
        """`can_win` says which classes are in the running for each row. See `Sample` for counts."""
        n_classes, n_rows = can_win.shape
        self.weights = weights = weights / weights.sum()
        self._truth = classes.astype(np.intp) * n_rows + np.arange(n_rows)  # in flattened logits
        self._barrier = None if can_win.all() else np.where(can_win, 0, -np.inf)

        # The loss is a mean, so penalties are measured in the weight of one observation.
        shares = np.bincount(classes, weights, n_classes)
        one_of_class = shares / np.clip(counts, 1, MOST_ROWS_COUNTED)
        # A sample keeps more of a rare class, and its rows are the ones that surprise the model.
        surprise = shares * (1 - shares) ** 2
        self.one = one = float(
            np.average(one_of_class, weights=surprise if surprise.any() else shares)
        )
        self.biased = np.sort(np.argsort(-shares, kind="stable")[:MOST_BIASES])
        one_of_class = np.maximum(np.where(shares > 0, one_of_class, one), one * LEAST_CURVATURE)
        self.bias_penalties = one_of_class[self.biased] / BIAS_DEVIATION**2

        # Half an observation's weight is spread over all labels, as if labelled by chance.
        # So n rows that separate perfectly give odds of a few times n, and not certainty.
        chance = can_win * shares[:, None]
        self.targets = np.ascontiguousarray(chance / chance.sum(axis=0) * (one / 2))
        self.targets.ravel()[self._truth] += 1
        self.targets *= weights / (1 + one / 2)

    def __call__(self, logits: Array) -> float:
        return float(self.by_row(logits).sum())

    def by_row(self, logits: Array) -> Array:
        """Each row's part of the mean."""
        return np.asarray(self.weights * (self._softmax(logits)[1] - logits.take(self._truth)))

    def of_targets(self, logits: Array) -> tuple[float, Array]:
        """The loss that fitting lowers, and the probabilities."""
        probabilities, log_totals = self._softmax(logits)
        return np.sum(self.weights * log_totals) - _dot(self.targets, logits), probabilities

    def of_each_feature(self, log_priors: Array, costs: Array, weight: float) -> Array:
        """Each feature's loss alone at this weight, less that of the priors."""
        log_priors = log_priors if self._barrier is None else log_priors + self._barrier
        truth = np.zeros(log_priors.shape, COST)
        truth.ravel()[self._truth] = self.weights
        likelihoods = costs * COST(-weight)
        np.exp(likelihoods, out=likelihoods)
        totals = np.einsum("jki,ki->ji", likelihoods, np.exp(log_priors).astype(COST))
        totals += np.finfo(COST).tiny
        evidence = np.einsum("ji,i->j", np.log(totals, out=totals), self.weights.astype(COST))
        return np.asarray(evidence + weight * np.einsum("jki,ki->j", costs, truth))

    def _softmax(self, logits: Array) -> tuple[Array, Array]:
        """The probabilities, and each row's log-sum-exp."""
        odds = logits.copy() if self._barrier is None else logits + self._barrier
        largest = odds.max(axis=0)
        odds -= largest
        np.exp(odds, out=odds)
        totals = odds.sum(axis=0)
        odds *= 1 / totals
        return odds, largest + np.log(totals)


class Point(NamedTuple):
    """A function's value, and a way to get its gradient and Hessian there."""

    value: float
    derivatives: Callable[[], tuple[Array, Array]]


class WeightFitter:
    """Fits  log p(k) = log prior(k) + bias(k) - sum of weight(j) * cost(j, k) + constant.

    The problem is convex. Its parameters are the weights, which stay at 0 or more, and the biases.
    """

    def __init__(self, loss: LogLoss, log_priors: Array, n_features: int) -> None:
        self._loss, self._log_priors, self._n = loss, log_priors, n_features
        n = n_features
        self._centre = np.append(np.ones(n), np.zeros(len(loss.biased)))
        self._penalties = np.diag(
            np.append(np.full(n, loss.one / PLAIN_WEIGHT_DEVIATION**2), loss.bias_penalties)
        )
        self._penalties[:n, :n] += (np.eye(n) - 1 / n) * (loss.one / WEIGHT_DEVIATION**2)

    def fit(self, costs: Array, start: Array | None) -> Array:
        """The parameters of least penalised loss."""
        # Only differences count, and leaving the first class out halves the work for two.
        dtype = COST if costs.size > FEW_COSTS else float
        margins = np.subtract(costs[:, :1], costs[:, 1:], dtype=dtype)
        start = self._centre / self._n if start is None else start
        step = partial(_bounded_step, self._n)
        objective = partial(self._objective, margins, self._toll_for(margins) * self._centre)
        return minimise(objective, start, step, LEAST_GAIN * self._loss.one)

    def _toll_for(self, margins: Array) -> float:
        """What a unit of weight costs: more, the more of the features look like noise.

        A feature then needs a χ² of about 1 + the toll, in nats, to get any weight.
        """
        loss, n = self._loss, self._n
        errors = loss.targets - loss.of_targets(self._log_priors)[1] * loss.weights
        slopes = np.einsum("jki,ki->j", margins, errors[1:].astype(margins.dtype))
        useful = max(0, (np.mean(slopes > 0) - HELPFUL_NOISE) / (1 - HELPFUL_NOISE))
        # Among few features, that share is too uncertain to hold against any.
        return float(-np.log(min(useful + 3 / np.sqrt(n), 1)) * loss.one)

    def weights_and_bias(self, parameters: Array) -> tuple[Array, Array]:
        bias = np.zeros(len(self._log_priors))
        bias[self._loss.biased] = parameters[self._n :]
        return parameters[: self._n], bias

    def _objective(self, margins: Array, toll: Array, parameters: Array) -> Point:
        weights, bias = self.weights_and_bias(parameters)
        logits = self._log_priors + bias[:, None]
        logits[1:] += np.einsum("j,jki->ki", weights.astype(margins.dtype), margins)
        loss, probabilities = self._loss.of_targets(logits)
        pull = self._penalties @ (parameters - self._centre)
        return Point(
            loss + pull @ (parameters - self._centre) / 2 + toll @ parameters,
            partial(self._derivatives, margins, pull + toll, probabilities),
        )

    def _derivatives(
        self, margins: Array, pull: Array, probabilities: Array
    ) -> tuple[Array, Array]:
        """With J the logits' derivatives, a row adds (p - target) J and J's covariance under p."""
        n, own = self._n, self._loss.biased
        mass = probabilities * self._loss.weights
        errors = mass - self._loss.targets
        by_weight = np.einsum("jki,ki->j", margins, errors[1:].astype(margins.dtype))
        gradient = np.append(by_weight, errors.sum(axis=1)[own])

        # Probabilities too small to count would slow the products down.
        kept = np.maximum(probabilities[1:], LEAST_CURVATURE).astype(margins.dtype)
        centred = margins - np.einsum("jki,ki->ji", margins, kept)[:, None]
        centred *= kept * self._loss.weights.astype(margins.dtype)
        by_class = centred.sum(axis=2)
        by_class = np.column_stack([-by_class.sum(axis=1), by_class])[:, own]
        hessian = self._penalties.copy()
        hessian[:n, :n] += _products(centred.reshape(n, -1), margins.reshape(n, -1))
        hessian[:n, n:] += by_class
        hessian[n:, :n] += by_class.T
        hessian[n:, n:] += np.diag(mass.sum(axis=1)[own]) - _products(mass[own], probabilities[own])
        return gradient + pull, hessian


class CurveFitter:
    """Fits  log p(k) = bias(k) - power * log(1 + deficit(k) / scale) + constant.

    The curve flattens the priors along with the likelihoods, so a bias is a slope times the log
    prior, plus the class's own part. That part can then be held near 0 without inflating rare
    classes.
    """

    def __init__(self, loss: LogLoss, priors: Array) -> None:
        self._loss = loss
        self._penalties = np.append(loss.one / SHARED_DEVIATIONS**2, loss.bias_penalties)
        is_possible = priors > 0
        self._log_priors = np.log(priors, where=is_possible, out=np.zeros(len(priors)))
        # Centred, so that a later class, which has no bias, is like an average one.
        self._log_priors[is_possible] -= self._log_priors[is_possible].mean()

    def fit(self, deficits: Array, start: Array | None, least_gain: float = LEAST_GAIN) -> Array:
        """The parameters of least penalised loss."""
        start = np.zeros(len(self._penalties)) if start is None else start
        objective = partial(self._objective, deficits)
        return minimise(objective, start, _free_step, least_gain * self._loss.one)

    def curve(self, parameters: Array) -> tuple[float, float, Array]:
        """The scale, the power and each class's bias."""
        bias = parameters[PRIOR_SLOPE] * self._log_priors
        bias[self._loss.biased] += parameters[N_SHARED:]
        return float(np.exp(parameters[LOG_SCALE])), float(np.exp(parameters[LOG_POWER])), bias

    def logits(self, deficits: Array, parameters: Array) -> tuple[Array, Array]:
        """The logits, with and without the biases."""
        scale, power, bias = self.curve(parameters)
        falls = deficits * (1 / scale)
        np.log1p(falls, out=falls)
        falls *= -power
        return falls + bias[:, None], falls

    def _objective(self, deficits: Array, parameters: Array) -> Point | None:
        if np.abs(parameters[:PRIOR_SLOPE]).max() > LARGEST_LOG:
            return None
        logits, falls = self.logits(deficits, parameters)
        loss, probabilities = self._loss.of_targets(logits)
        return Point(
            loss + self._penalties @ parameters**2 / 2,
            partial(self._derivatives, deficits, parameters, falls, probabilities),
        )

    def _derivatives(
        self, deficits: Array, parameters: Array, falls: Array, probabilities: Array
    ) -> tuple[Array, Array]:
        """As for the weights. The Hessian also gets (p - target) times the second derivatives."""
        scale, power, _ = self.curve(parameters)
        rises = deficits + scale
        np.divide(deficits, rises, out=rises)
        rises *= power
        # The logits' derivatives by the shared parameters. A bias's is 1 for its class.
        slopes = [rises, falls, np.broadcast_to(self._log_priors[:, None], deficits.shape)]
        own, mass = self._loss.biased, probabilities * self._loss.weights
        errors = mass - self._loss.targets
        gradient = np.append([_dot(errors, slope) for slope in slopes], errors.sum(axis=1)[own])

        hessian = np.diag(np.append(np.zeros(N_SHARED), mass.sum(axis=1)[own]))
        for i, slope in enumerate(slopes):
            weighted = mass * slope
            hessian[i, :N_SHARED] = [_dot(weighted, other) for other in slopes]
            hessian[i, N_SHARED:] = hessian[N_SHARED:, i] = weighted.sum(axis=1)[own]
        means = np.vstack(
            [*(np.einsum("ki,ki->i", probabilities, slope) for slope in slopes), probabilities[own]]
        )
        means *= np.sqrt(self._loss.weights)
        hessian -= means @ means.T

        by_scale, by_power = gradient[LOG_SCALE], gradient[LOG_POWER]
        errors *= rises
        hessian[:PRIOR_SLOPE, :PRIOR_SLOPE] += [
            [_dot(errors, rises) / power - by_scale, by_scale],
            [by_scale, by_power],
        ]
        return gradient + self._penalties * parameters, hessian + np.diag(self._penalties)


def matching_bias(logits: Array, classes: Array, weights: Array, is_free: Array) -> Array:
    """Biases for some classes that bring each one's mean probability to its share of the rows."""
    shares, bias = np.bincount(classes, weights, len(logits)), np.zeros(len(logits))
    is_free, probabilities = is_free & (shares > 0), np.exp(logits)
    for _ in range(SCALING_ROUNDS):
        factors = np.exp(bias)
        expected = factors * (probabilities @ (weights / (factors @ probabilities)))
        with np.errstate(divide="ignore", over="ignore"):
            steps = np.log(shares[is_free] / expected[is_free])
        bias[is_free] += steps.clip(-LONGEST_STEP, LONGEST_STEP)
    return bias


def minimise(
    function: Callable[[Array], Point | None],
    start: Array,
    find_step: Callable[[Array, Array, Array], Array],
    tolerance: float,
) -> Array:
    """Newton's method with a line search, until a step promises less than `tolerance`.

    The function gives None outside its domain, in which `start` must lie.
    """
    x, point = start, function(start)
    assert point is not None
    for _ in range(MOST_STEPS):
        gradient, hessian = point.derivatives()
        step = find_step(x, gradient, hessian)
        step /= max(1, np.abs(step).max() / LONGEST_STEP)
        while (promise := -float(gradient @ step)) > tolerance:
            trial = function(x + step)
            if trial is not None and trial.value <= point.value - SUFFICIENT_DECREASE * promise:
                break
            step /= 2
        else:
            return x
        x, point = x + step, trial
        if promise < LAST_STEP_RATIO * tolerance:
            break
    return x


def _free_step(x: Array, gradient: Array, hessian: Array) -> Array:
    """Curvatures count by their size, so that the step leads downhill near a saddle too."""
    unit = 1 / np.sqrt(np.maximum(np.abs(hessian.diagonal()), np.finfo(float).eps))
    curvatures, directions = np.linalg.eigh(hessian * unit * unit[:, None])
    slopes = (gradient * unit) @ directions
    step: Array = -unit * (directions @ (slopes / np.maximum(np.abs(curvatures), LEAST_CURVATURE)))
    return step


def _bounded_step(n_bounded: int, x: Array, gradient: Array, hessian: Array) -> Array:
    """The step to a convex quadratic's least value, with the first parameters at 0 or more.

    Each round holds at 0 the parameters that would pass it, and frees those that pull away.
    """
    hessian = hessian + np.diag(hessian.diagonal() * LEAST_CURVATURE)
    is_bounded = np.arange(len(x)) < n_bounded
    is_held = is_bounded & (x <= 0) & (gradient > 0)
    for _ in range(MOST_STEPS):
        step, free = np.where(is_held, -x, 0), np.flatnonzero(~is_held)
        slopes = (gradient + hessian @ step)[free]
        step[free] = -np.linalg.solve(hessian[free][:, free], slopes)
        to_hold = is_bounded & np.where(is_held, gradient + hessian @ step > 0, x + step < 0)
        if (to_hold == is_held).all():
            break
        is_held = to_hold
    return np.where(is_bounded, np.maximum(step, -x), step)


def _products(a: Array, b: Array) -> Array:
    """a @ b.T for long rows, in pieces so small that BLAS starts no threads for them.

    Its threads would wait for each other all along the rows, which on a busy machine is slow.
    """
    step = SERIAL_PRODUCT // len(a) ** 2
    if step < LEAST_PIECE:
        return np.asarray(a @ b.T)
    return np.asarray(
        sum(a[:, i : i + step] @ b[:, i : i + step].T for i in range(0, a.shape[1], step))
    )


def _dot(a: Array, b: Array) -> float:
    # Not through BLAS, whose sums depend on its number of threads.
    return float(np.einsum("ki,ki->", a, b))
