"""The page on the file format is enough to predict from a file."""

import io
import json
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import ROOT

from fastgnb import GaussianNB, MixedNB

CURVE = {"scale": 2.0, "power": 1.5, "bias": {"b": 0.5}}


@pytest.fixture(scope="module")
def predict_proba():
    page = (ROOT / "docs/file-format.md").read_text("utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names := {})
    return names["predict_proba"]


def draw(rng, n_rows, is_mixed):
    rows = [[rng.normal(), "xyz"[rng.integers(3)], rng.integers(5) / 2, 1.0] for _ in range(n_rows)]
    rows = [row if is_mixed else [row[0], *row[2:]] for row in rows]
    return [[None if rng.random() < 0.2 else value for value in row] for row in rows]


@pytest.mark.filterwarnings("ignore:missing=")
@pytest.mark.parametrize(
    "model",
    [
        GaussianNB(missing="ignore", smoothing="per_feature"),
        GaussianNB([0.5, 0, 0.5], missing="ignore", feature_weights=[0.5, 2, 0], calibration=CURVE),
        MixedNB(alpha=0.5, calibration=CURVE, categorical_features=[3]),
        MixedNB(missing="learn", bins={2: [0.5, 1.2, 7]}, feature_weights={1: 2, 2: 0.3}),
        MixedNB(bins={0: [0], 2: []}, calibration={"bias": {"a": -1}}),
        MixedNB(level_smoothing="laplace", bins={2: [1]}, bounds={0: (-0.5, None), 2: (0, 1)}),
    ],
    ids=repr,
)
def test_the_page_predicts_as_the_model_does(predict_proba, model):
    rng, is_mixed = np.random.default_rng(0), isinstance(model, MixedNB)
    rows = draw(rng, 60, is_mixed)
    for row in rows[::3]:
        row[1] = None  # in all of one class
    model.fit(rows, list("abc") * 20).save(file := io.BytesIO())
    rows = draw(rng, 50, is_mixed) + ([[0.0, "new", 9.0, 1.0]] if is_mixed else [])
    document = json.loads(file.getvalue())
    from_page = [predict_proba(document, row) for row in rows]
    assert_allclose(from_page, model.predict_proba(rows), 1e-9, 1e-12)
