"""How each key of a document is written in JSON, and read back."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from fastgnb._core.statistics import PLANES
from fastgnb._storage.json_labels import decode_classes, decode_values, encode_classes, encode_value


class Codec(NamedTuple):
    encode: Callable[[Any], Any]
    decode: Callable[[Any], Any]


def encode(values: Mapping[str, Any]) -> dict[str, Any]:
    """Float arrays stay as they are, for `files.write_json`."""
    return {
        key: value if value is None or key not in CODECS else CODECS[key].encode(value)
        for key, value in values.items()
    }


def decode(values: dict[str, Any]) -> dict[str, Any]:
    """In place, so that each part of the parsed text is freed as soon as it is read."""
    for key in values.keys() & CODECS.keys():
        try:
            values[key] = None if values[key] is None else CODECS[key].decode(values[key])
        except TypeError as error:
            raise ValueError(f'"{key}" has a value of the wrong type ({error})') from None
    return values


def _read_numbers(value: Any) -> Any:
    items = np.array(value, object)
    if items.ndim > 2 or not set(map(type, items.flat)) <= {int, float}:
        raise TypeError("it must hold only numbers, in rows of one length")
    return items.astype(np.float64)[()]


def _read_whole_number(value: Any) -> int:
    if type(value) not in (int, float) or value % 1:
        raise TypeError("it must be a whole number")
    return int(value)


def _write_labels(labels: Iterable[Any]) -> list[Any]:
    return [encode_value(label) for label in labels]


def _write_keyed(given: Any) -> Any:
    if not np.isfinite([*given.values()] if isinstance(given, dict) else given).all():
        raise ValueError("Cannot save priors that are not finite.")
    if isinstance(given, dict):
        return {"labels": _write_labels(given), "values": list(given.values())}
    return given


def _read_keyed(encoded: Any) -> Any:
    if not isinstance(encoded, dict):
        return _read_numbers(encoded).tolist()
    labels, values = decode_values(encoded["labels"]), _read_numbers(encoded["values"]).tolist()
    if len(labels) != len(values):
        raise TypeError("it must have one value for each label")
    return dict(zip(labels, values, strict=True))


def _write_bins(bins: dict[Any, Any]) -> dict[str, Any]:
    return {"features": _write_labels(bins), "edges": list(bins.values())}


def _read_bins(encoded: dict[str, Any]) -> dict[Any, Any]:
    edges = [_read_numbers(each).tolist() for each in encoded["edges"]]
    return dict(zip(decode_values(encoded["features"]), edges, strict=True))


def _write_bounds(bounds: dict[Any, Any]) -> dict[str, Any]:
    ends = [[end if math.isfinite(end) else None for end in each] for each in bounds.values()]
    return {"features": _write_labels(bounds), "ends": ends}


def _read_bounds(encoded: dict[str, Any]) -> dict[Any, Any]:
    return dict(zip(decode_values(encoded["features"]), encoded["ends"], strict=True))


def _list_of(codec: Codec) -> Codec:
    return Codec(
        lambda items: [*map(codec.encode, items)], lambda items: [*map(codec.decode, items)]
    )


_NUMBERS = Codec(lambda value: np.asarray(value, np.float64)[()], _read_numbers)
_LABELS = Codec(_write_labels, decode_values)
_LABEL_ARRAY = Codec(_write_labels, lambda values: np.fromiter(decode_values(values), object))
_OBJECT = Codec(encode, decode)

# Keys that are not here have values that JSON holds as they are.
CODECS: dict[str, Codec] = {
    **dict.fromkeys(["theta_", "var_", "class_prior_", "class_count_", "epsilon_"], _NUMBERS),
    **dict.fromkeys(["feature_weights_", "gap_count_", "gaps", "gaps_low"], _NUMBERS),
    **dict.fromkeys(["old_weight", "n_values", "value", "dead"], _NUMBERS),
    **dict.fromkeys(["count", "count_low", *PLANES], _NUMBERS),
    **dict.fromkeys(["classes", "classes_"], Codec(encode_classes, decode_classes)),
    **dict.fromkeys(["feature_names", "levels", "categorical_features"], _LABELS),
    **dict.fromkeys(["n_features_in_", "rows"], Codec(int, _read_whole_number)),
    **dict.fromkeys(["priors", "bias", "feature_weights"], Codec(_write_keyed, _read_keyed)),
    **dict.fromkeys(
        ["parameters", "settings", "fitted", "learnt", "calibration", "round"], _OBJECT
    ),
    "feature_names_in_": _LABEL_ARRAY,
    **dict.fromkeys(["is_categorical_", "is_binned_"], Codec(np.ndarray.tolist, np.array)),
    **dict.fromkeys(
        ["category_count_", "bin_edges_", "bin_cuts_", "bin_count_"], _list_of(_NUMBERS)
    ),
    **dict.fromkeys(["categorical", "binned"], _list_of(_OBJECT)),
    "categories_": _list_of(_LABEL_ARRAY),
    "bins": Codec(_write_bins, _read_bins),
    "bounds": Codec(_write_bounds, _read_bounds),
}
