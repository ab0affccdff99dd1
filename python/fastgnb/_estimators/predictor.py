"""The public predictor: a snapshot, with its levels and labels as numbers."""

from __future__ import annotations

import os
import sys
from itertools import count
from numbers import Real
from typing import Any, NoReturn, Self, final

import numpy as np
from numpy.typing import NDArray

from fastgnb._core.predictor import READINGS, RowScorer
from fastgnb._core.scorer import Calibration, Priors, Scorer
from fastgnb._core.snapshot import Snapshot
from fastgnb._input import UNDECIDED, Classes, Levels, Schema
from fastgnb._model.estimates import can_win, level_tables
from fastgnb._model.intervals import level_intervals
from fastgnb._model.predict import LABEL, numbers_of, predict_block, read_query_row
from fastgnb._model.review import usable
from fastgnb._model.settings import check_settings
from fastgnb._types import Array

AS_NUMBER, AS_GAP, LEVEL_BY_VALUE, LEVEL_BY_POSITION = READINGS


@final
class Predictor(RowScorer):
    """A model frozen at one moment, which predicts single rows of numbers.

    `model.predictor()` makes one. Later updates and edits of the model do not touch it. Any
    number of threads may share it, and it works in Numba, Cython and C; see docs/embedding.md.

    A row has a number for each feature, in the model's order, and `encode` makes one from a dict
    or a record. A level that is a number or a boolean stands for itself. Any other level, such as
    text, is given by its position in `categories_`, or by -1 if it is not there. NaN is a gap.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, in the order of the probabilities.
    n_classes : int
        The length of `out`.
    n_features_in_ : int
        The length of a row.
    feature_names_in_ : ndarray of shape (n_features,)
        The features in a row's order. Only if the model has names.
    is_categorical_ : ndarray of shape (n_features,)
        Which features have levels.
    categories_ : list of ndarray
        The sorted levels of each categorical feature.

    Examples
    --------
    >>> import numpy as np
    >>> from fastgnb import GaussianNB
    >>> predictor = GaussianNB().fit([[0], [2], [4], [6]], list("aabb")).predictor()
    >>> predictor.predict(np.array([5.0]))
    'b'
    >>> predictor.predict_proba(np.array([5.0]), np.empty(2)).round(4).tolist()
    [0.0003, 0.9997]
    """

    __slots__ = ("_categories", "_known_type", "_numba_texts")
    _categories: list[list[Any]]
    _known_type: Any
    _numba_texts: Any  # text labels, as compiled code holds them

    def __new__(cls, snapshot: Snapshot | None = None, priors: Any = None) -> Self:
        if not isinstance(snapshot, Snapshot):
            raise TypeError("A Predictor is made by a fitted model: call model.predictor().")
        if priors is not None:
            snapshot = _with_priors(snapshot, priors)
        snapshot = _with_own_levels(snapshot)
        schema, classes = snapshot.schema, snapshot.classes
        codes, categories = [], []
        for table in level_tables(snapshot):
            if table.levels is not None:
                codes.append(table.seen_codes())
                categories.append([table.levels[code] for code in codes[-1].tolist()])
        self = super().__new__(
            cls,
            snapshot,
            _readings(schema, categories, codes),
            _plain_labels(classes),
            _integer_labels(classes),
            os.cpu_count() or 1,
        )
        self._categories, self._known_type = categories, None
        return self

    def encode(self, row: Any) -> NDArray[np.float64]:
        """Turn a row with names or text into the numbers that the predictor takes.

        Parameters
        ----------
        row : dict, record or sequence
            Whatever the model's `predict_one` takes. What that refuses is refused here.

        Returns
        -------
        x : ndarray of shape (n_features,)
            Only for this predictor: a retrained model may number its levels otherwise.

        Examples
        --------
        >>> from fastgnb import MixedNB
        >>> rows = [{"colour": "red", "size": 1.0}, {"colour": "blue", "size": 3.0}] * 2
        >>> predictor = MixedNB().fit(rows, list("abab")).predictor()
        >>> predictor.encode({"size": 2.5, "colour": "red"}).tolist()
        [1.0, 2.5]
        """
        if (x := self._encode_plain(row)) is not None:
            return x
        snapshot = self._snapshot
        block = read_query_row(snapshot, row)
        predict_block(snapshot, block, LABEL, snapshot.classes.indices)  # names any bad value
        codes = np.empty(0, np.int32) if block.codes is None else block.codes.ravel()
        return self._joined(numbers_of(block), codes)

    @property
    def classes_(self) -> Array:
        return self._snapshot.classes.array.copy()

    @property
    def n_classes(self) -> int:
        return len(self._snapshot.classes)

    @property
    def n_features_in_(self) -> int:
        return self._snapshot.schema.n_features

    @property
    def feature_names_in_(self) -> Array:
        if not self._snapshot.schema.has_text_names:
            raise AttributeError("The model's features have no names.")
        return np.array(self._snapshot.schema.names, object)

    @property
    def is_categorical_(self) -> NDArray[np.bool_]:
        return np.isin(np.arange(self.n_features_in_), self._snapshot.schema.categorical)

    @property
    def categories_(self) -> list[Array]:
        return [np.fromiter(levels, object, len(levels)) for levels in self._categories]

    def __repr__(self) -> str:
        return f"<fastgnb.Predictor: {self.n_features_in_} features, {self.n_classes} classes>"

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "A Predictor cannot be pickled, as it is laid out for this release of fastgnb. "
            "Pickle or save the model, and call model.predictor() after loading it."
        )

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    @property
    def _numba_type_(self) -> Any:
        """Numba asks for this when it meets the object, which is when it learns the class."""
        if self._known_type is None:
            if "numba" not in sys.modules:
                raise AttributeError("_numba_type_ needs Numba to be imported.")
            from fastgnb._interop.numba import texts_and_type

            labels = self._snapshot.classes.labels
            self._numba_texts, self._known_type = texts_and_type(self._plain_labels, labels)
        return self._known_type


def _with_own_levels(snapshot: Snapshot) -> Snapshot:
    """The model's levels grow, and with them changes which unseen values are refused."""
    old = snapshot.schema
    levels = tuple(map(Levels.copy, old.levels))
    return snapshot.replace(schema=old.with_levels(levels))


def _with_priors(snapshot: Snapshot, given: Any) -> Snapshot:
    """The snapshot under other priors, which are checked as the parameter is."""
    settings, old = snapshot.settings, snapshot.scorer
    checked = check_settings(settings.estimator_name, settings.as_parameters() | {"priors": given})
    new = checked.priors_for(snapshot.classes)
    assert new is not None
    calibration = old.calibration

    def under(priors: Priors, calibration: Calibration | None) -> Snapshot:
        return snapshot.with_scorer(
            Scorer(
                priors,
                old.densities,
                old.level_costs,
                calibration,
                old.skip_gaps,
                old.gaussian_weights,
                old.bounds,
            )
        )

    result = usable(under(Priors(old.priors.count, new), calibration))
    if calibration is None or calibration.scale is None:
        return result

    # The curve was fitted under the old priors, and would bend a change made before it.
    # So Bayes' rule comes after it: p(k) is multiplied by the new prior over the old.
    wins = can_win(result)
    if (is_new := wins & ~can_win(snapshot)).any():
        raise ValueError(
            f"The classes {snapshot.classes.array[is_new]} have a prior of 0 in this calibrated "
            "model, so they have no probabilities to shift. Give them 0, or calibrate again."
        )
    shifts = np.full(len(new), -np.inf)
    shifts[wins] = np.log(new[wins]) - np.log(old.priors.prior[wins])
    return under(
        old.priors, Calibration(calibration.scale, calibration.power, calibration.bias + shifts)
    )


def _readings(schema: Schema, categories: list[list[Any]], codes: list[Array]) -> list[Any] | None:
    """For each feature, how a row gives it. None if all are numbers."""
    if schema.has_only_numbers:
        return None
    readings: list[Any] = [
        (AS_GAP if kind == UNDECIDED else AS_NUMBER, (), (), (), np.nan) for kind in schema.kinds
    ]
    for i, j in enumerate(schema.categorical):
        readings[j] = _level_reading(schema.levels[i], categories[i], codes[i])
    return readings


def _level_reading(levels: Levels, seen: list[Any], seen_codes: Array) -> tuple[Any, ...]:
    """The fields of a `FeatureReader`."""
    # Were numbers passed by position, the levels 1, 2, 3 would silently be misread.
    if all(_fits_float64(level) for level in seen):
        reading, values = LEVEL_BY_VALUE, np.array(seen, np.float64)
        edges, codes = level_intervals(levels, values)
    else:
        reading, values = LEVEL_BY_POSITION, np.arange(len(seen), dtype=np.float64)
        edges, codes = np.empty(0), seen_codes
    taken = set(values[values < 0].tolist())
    unseen = next(value for value in count(-1.0, -1.0) if value not in taken)
    value_by_code = np.full(len(levels), unseen)
    value_by_code[seen_codes] = values
    return reading, edges, codes, value_by_code, unseen


def _fits_float64(value: Any) -> bool:
    is_number = isinstance(value, (int, float))
    return is_number and abs(value) <= sys.float_info.max and float(value) == value


def _integer_labels(classes: Classes) -> Array | None:
    """The labels for C, if all are whole numbers of 64 bits."""
    if not all(_fits_int64(label) for label in classes.labels):
        return None
    return np.array([int(label) for label in classes.labels], np.int64)


def _fits_int64(value: Any) -> bool:
    is_number = isinstance(value, Real) and not isinstance(value, np.timedelta64)
    return is_number and -(2**63) <= value < 2**63 and value % 1 == 0


def _plain_labels(classes: Classes) -> Array | None:
    """The labels for Numba, unless they are text or objects.

    Numbers come in their widest type, so that a retrained model has the same one.
    """
    if classes.array.dtype.kind in "bSmM":
        return classes.array.astype(classes.array.dtype.newbyteorder("="))
    if all(isinstance(label, (bytes, int, float)) for label in classes.labels):
        array = np.array(classes.labels)
        if not array.dtype.hasobject and array.tolist() == classes.labels:
            return array
    return None
