"""What `TunedNB` chose, for a notebook."""

from __future__ import annotations

import numpy as np

from fastgnb._core.snapshot import Snapshot
from fastgnb._inspect.census import take_census
from fastgnb._inspect.importance import feature_importances
from fastgnb._inspect.text import as_text, html_table, names_for, number_text
from fastgnb._model.estimates import CountedFeature, feature_weights, level_tables
from fastgnb._state.state import State

MOST_FEATURES = 40
MOST_LISTED = 5


def tuned_html(state: State, score: float, prior_score: float | None) -> str:
    """The scores are negated log-losses: the tuned model's, and that of the priors alone."""
    census = take_census(state)
    snapshot, schema, settings = census.snapshot, census.snapshot.schema, census.snapshot.settings
    importances, weights = feature_importances(census), feature_weights(snapshot)
    names, tables = names_for(schema.n_features, schema.names), level_tables(snapshot)
    by_feature, order = {t.feature: t for t in tables}, np.lexsort((-weights, -importances))

    verdict = f"Cross-validated log-loss: {-score + 0:.4g}"
    if prior_score is not None:
        verdict += f", against {-prior_score + 0:.4g} for the priors alone"
    above = [
        f"TunedNB: a {state.estimator_name} of {_count(len(snapshot.classes), 'class', 'classes')} "
        f"and {_count(len(names), 'feature', 'features')}",
        f"{verdict}." if weights.any() else f"{verdict}. No feature earned a weight.",
    ]
    rows = [["feature", "form", "weight", "importance"]]
    for j in order[:MOST_FEATURES].tolist():
        form = _counted_form(by_feature[j]) if j in by_feature else _gaussian_form(snapshot, j)
        rows.append([as_text(names[j]), form, f"{weights[j]:.3g}", f"{importances[j]:.1%}"])
    below = []
    if len(others := order[MOST_FEATURES:]):
        n_dropped = np.count_nonzero(weights[others] == 0)
        below.append(f"And {len(others):,} more, of which {n_dropped:,} have weight 0.")
    calibration = "none" if settings.calibration is None else "fitted"
    below.append(
        f"Smoothing: {settings.smoothing}, {settings.var_smoothing:.3g}. "
        f"Calibration: {calibration}. See best_params_ and effects() for more."
    )
    return html_table(above, rows, below)


def _count(n: int, one: str, many: str) -> str:
    return f"{n:,} {one if n == 1 else many}"


def _gaussian_form(snapshot: Snapshot, j: int) -> str:
    bounds, i = snapshot.scorer.bounds, snapshot.schema.numeric.searchsorted(j)
    if bounds is None or np.isinf(bounds[:, i]).all():
        return "Gaussian"
    return f"Gaussian, from {number_text(bounds[0, i], 6)} to {number_text(bounds[1, i], 6)}"


def _counted_form(table: CountedFeature) -> str:
    if table.levels is None:
        form, n = _count(len(table.edges or ()) + 1, "bin", "bins"), len(table.edges or ())
        lead, items = ", cut at ", [number_text(x, 6) for x in (table.edges or ())[:MOST_LISTED]]
    else:
        codes = table.seen_codes()
        form, n = _count(len(codes), "level", "levels"), len(codes)
        lead, items = ": ", [as_text(table.levels[code], 16) for code in codes[:MOST_LISTED]]
    listing = lead + ", ".join(items + ["…"] * (n > MOST_LISTED)) if items else ""
    return form + listing + "; gaps learnt" * bool(table.shares[0].any())
