"""The methods that look into a model, or freeze it. Their modules load on first use."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from fastgnb._core.snapshot import Snapshot
from fastgnb._estimators.base import ModelHolder
from fastgnb._estimators.overrides import JOINT_HOOK
from fastgnb._types import Array

if TYPE_CHECKING:
    from fastgnb._estimators.predictor import Predictor
    from fastgnb._inspect.explanation import Explanation


class Inspecting(ModelHolder):
    def _refuse_overrides(self, method: str, hooks: frozenset[str]) -> None:
        if hooks:
            raise TypeError(f"{method} cannot follow {type(self).__name__}'s own {min(hooks)}.")

    def _plain_snapshot(self, method: str) -> Snapshot:
        """The snapshot, for a method that could not follow a subclass's own joint."""
        self._refuse_overrides(method, self._overrides & {JOINT_HOOK})
        return self._snapshot()

    def explain(self, x: Any, label: Any = None, versus: Any = None) -> Explanation:
        """Split the log-odds between two classes into a share for each feature.

        Parameters
        ----------
        x : sequence of length n_features, mapping or record
            The row.
        label : object, optional
            The class to explain. By default, the prediction.
        versus : object, optional
            The class to compare it with. By default, the most probable other one.

        Returns
        -------
        explanation : Explanation
            It prints as a table, largest effect first.

        Examples
        --------
        >>> from fastgnb import GaussianNB
        >>> model = GaussianNB().fit([[0, 1], [2, 3], [4, 1], [6, 5]], ["a", "a", "b", "b"])
        >>> why = model.explain([3.5, 1])
        >>> why.label, why.contributions.round(2).tolist()
        ('b', [2.0, -0.69])
        """
        from fastgnb._inspect.explain import explain

        return explain(self._plain_snapshot("explain"), x, label, versus)

    def predictor(self, priors: Any = None) -> Predictor:
        """Freeze the model, to predict single rows from Python, Numba, Cython or C.

        Parameters
        ----------
        priors : array-like of shape (n_classes,) or mapping by label, optional
            Priors to use in place of `class_prior_`. Calibrated probabilities are multiplied
            by each class's new prior over its old one, and normalised.

        Returns
        -------
        predictor : Predictor
            Later updates and edits of the model do not touch it.

        Examples
        --------
        >>> from fastgnb import GaussianNB
        >>> model = GaussianNB().fit([[0], [2], [4], [6]], ["a", "a", "b", "b"])
        >>> model.predictor().predict([2.9]), model.predictor({"a": 0.1, "b": 0.9}).predict([2.9])
        ('a', 'b')
        """
        from fastgnb._estimators.predictor import Predictor
        from fastgnb._model.freeze import with_priors

        self._refuse_overrides("predictor", self._overrides)
        snapshot = self._snapshot()
        return Predictor(snapshot if priors is None else with_priors(snapshot, priors))

    @property
    def feature_importances_(self) -> Array:
        """How well each feature alone separates the classes.

        An ndarray of shape (n_features,) that sums to 1, or is all zeros if none does.
        """
        from fastgnb._inspect.importance import feature_importances

        return feature_importances(self._state.snapshot())
