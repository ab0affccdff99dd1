"""A parameter's integer keys are all positions or all column labels."""

import io

import numpy as np
import pytest

import fastgnb
from fastgnb import MixedNB
from fastgnb._input import find_features, keys_for

pandas = pytest.importorskip("pandas")
VALUES = {"feature_weights": 0, "bins": [2.5], "bounds": (0, 1)}
every_parameter = pytest.mark.parametrize("parameter", ["categorical_features", *VALUES])


def frame(labels):
    return pandas.DataFrame([[1, 2, 3], [2, 3, 4]], columns=labels)


def features_found(parameter, keys, labels):
    given = dict.fromkeys(keys, VALUES[parameter]) if parameter in VALUES else keys
    model = MixedNB(**{parameter: given}).fit(frame(labels), [0, 1])
    is_found = model.is_categorical_ | model.is_binned_ | (model.feature_weights_ == 0)
    if parameter == "bounds":
        is_found = np.isfinite(model._snapshot().scorer.bounds[0])
    return np.flatnonzero(is_found).tolist()


@every_parameter
@pytest.mark.parametrize(
    ("labels", "keys", "expected"),
    [
        ([1, 2, 3], [1, 3], [0, 2]),
        ([1, 2, 3], [0, 2], [0, 2]),
        ([1, 2, 3], [-3], [0]),
        ([1.0, 2.0, 3.0], [np.int64(3)], [2]),
        ([2, 1, 0], [1], [1]),
        ([0, 1, 2], [0, -1], [0, 2]),
        (["1", "2", "3"], [1, "3"], [1, 2]),
    ],
)
def test_keys_that_read_in_one_way(parameter, labels, keys, expected):
    assert features_found(parameter, keys, labels) == expected


@every_parameter
@pytest.mark.parametrize(
    ("keys", "cause"), [([1], "some columns as positions"), ([0, 3], "neither all positions")]
)
def test_keys_that_do_not(parameter, keys, cause):
    with pytest.raises(ValueError, match=f"{parameter} lists .*{cause}.*astype"):
        features_found(parameter, keys, [1, 2, 3])


def test_a_mask_goes_by_position():
    model = MixedNB(categorical_features=[False, True, False]).fit(frame([1, 2, 3]), [0, 1])
    model.save(file := io.BytesIO())
    model = fastgnb.load(io.BytesIO(file.getvalue())).fit(frame([1, 2, 3]), [0, 1])
    assert model.is_categorical_.tolist() == [False, True, False]


def test_in_a_stream_of_features_an_integer_is_a_name():
    pytest.importorskip("river")
    from fastgnb.river import MixedNB

    model = MixedNB(categorical_features=[1], feature_weights={2: 0})
    for row in [{7: 1, 8: 1, 9: 1}, {1: 5, 2: 5}]:
        model.learn_one(row, 0)
    assert model.is_categorical_.tolist() == [False, False, False, True, False]
    assert model.feature_weights_.tolist() == [1, 1, 1, 1, 0]


@pytest.mark.parametrize("names", [None, ("a", "a", "b"), (1, 2, 3), (2, 0, 1), (-1, 0, 1)])
@pytest.mark.parametrize("features", [[0], [1], [0, 2], [0, 1, 2]])
def test_the_keys_that_are_written_read_back(names, features):
    keys = keys_for(features, names, 3)
    assert find_features("bins", keys, names, 3, False) == [[j] for j in features]
