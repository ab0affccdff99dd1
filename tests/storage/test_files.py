"""save, load and pickles."""

import ctypes
import datetime
import enum
import functools
import io
import json
import math
import operator
import os
import pickle
import platform
import threading
import warnings
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import D_LABELS, D, assert_identical, assert_p5, blobs

import fastgnb
from fastgnb import GaussianNB, MixedNB

X, Y = blobs(60, 3)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@pytest.fixture(params=["file", "file object", "pickle"])
def reload(request, path):
    if request.param == "pickle":
        return lambda model: pickle.loads(pickle.dumps(model))
    if request.param == "file object":
        file = io.BytesIO()
        return lambda model: model.save(file) or fastgnb.load(io.BytesIO(file.getvalue()))
    return lambda model: model.save(path) or fastgnb.load(path)


def edited():
    model = GaussianNB().fit(X + 1e12, Y)
    model.theta_[0, 0] += 1
    model.class_prior_ = [0.5, 0.25, 0.25]
    return model


MODELS = {
    "offset": lambda: GaussianNB().fit(X + 1e12, Y, np.linspace(0.1, 1, 60)),
    "float32": lambda: GaussianNB([0.2, 0.3, 0.5]).fit(X.astype("f4"), Y),
    "gaps": lambda: GaussianNB(missing="ignore", ddof=1).fit(np.where(X > 1, np.nan, X), Y),
    "by label": lambda: GaussianNB({2: 0.5, 1: 0.3, 0: 0.2}, smoothing="per_feature").fit(X, Y),
    "decayed": lambda: GaussianNB().fit(X, Y).decay(1e-300),
    "unseen class": lambda: GaussianNB().partial_fit(X, Y, [0, 1, 2, 3]),
    "new parameters": lambda: GaussianNB().fit(X, Y).set_params(var_smoothing=0.1),
    "edited": edited,
    "calibrated": lambda: GaussianNB(calibration={"scale": 2, "power": 3, "bias": {1: 1}}).fit(
        X, Y
    ),
    "mixed, all numbers": lambda: MixedNB(alpha=0.5).fit(X, Y).decay(0.1),
    "bounded": lambda: GaussianNB(bounds={0: (-1, 1), 2: (0, np.inf)}).fit(X, Y),
}


@pytest.mark.filterwarnings("ignore:The new var_smoothing")
@pytest.mark.parametrize("name", MODELS)
def test_as_if_never_saved(reload, name):
    model = MODELS[name]()
    twin = reload(model)
    assert twin.get_params() == model.get_params()
    assert_identical(twin, model, X.astype("f4"))
    rows = model.theta_[:3] + 1
    for each in (model, twin):
        each.learn_one(rows[0], 0).partial_fit(rows, [0, 1, 2])
    assert_identical(twin, model, X)


@pytest.mark.parametrize(
    ("change", "remedy"), [({"feature_weights": [1, 0, 2]}, "decay"), ({"bins": {0: [1]}}, "fit")]
)
def test_saving_a_parameter_that_is_not_yet_in_effect(path, change, remedy):
    model = MixedNB().fit(X, Y).set_params(**change)
    with pytest.warns(UserWarning, match=f"new {min(change)} will take effect .* call {remedy}"):
        model.save(path)
    assert_identical(fastgnb.load(path), model, X)
    with warnings.catch_warnings(action="error"):
        (model.decay(1) if remedy == "decay" else model.fit(X, Y)).save(path)
    assert_identical(fastgnb.load(path), MixedNB(**change).fit(X, Y), X)


@pytest.mark.parametrize(
    "classes",
    [
        np.array([False, True]),
        np.array([2**63, 2**63 + 1], np.uint64),
        np.array([1, 2], np.float32),
        np.array(['"</script>\n', "ü\ud800"], "U20"),
        np.array(["1", "true"], object),
        np.array([b"a", b"\xff"]),
        np.array(["2020-01-01T00:00:00.000000001", "2021"], "M8[ns]"),
        np.array([1, 2], "m8[s]"),
        np.array([datetime.timedelta(0, 1), datetime.timedelta(2)]),
        np.array([datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)]),
        np.array([datetime.datetime(2020, 1, d, tzinfo=datetime.UTC) for d in (1, 2)]),
    ],
    ids=lambda classes: str(classes.dtype),
)
def test_label_types(reload, classes):
    twin = reload(GaussianNB().fit(D, classes[D_LABELS]))
    assert_array_equal(twin.classes_, classes, strict=True)


@pytest.mark.parametrize("names", [("b", "ä"), (7, 3), (("size", 1), ("size", None))])
def test_feature_names(reload, names):
    twin = reload(GaussianNB().learn_one(dict(zip(names, (1, 2), strict=True)), "a"))
    assert_array_equal(twin.learn_one({names[1]: 4, names[0]: 1}, "a").theta_, [[1, 3]])


def test_a_model_made_by_hand(reload):
    model = GaussianNB(missing="ignore")
    model.classes_, model.theta_, model.var_ = [0, 1], [[1, 0], [5, 9]], np.ones((2, 2))
    model.class_prior_ = [0.5, 0.5]
    assert_p5(reload(model), [[5, np.nan]])


def test_pickles_hold_no_compiled_objects():
    data = pickle.dumps(edited())
    assert b"fastgnb._" not in data
    assert pickle.loads(pickle.dumps(GaussianNB(ddof="junk"))).ddof == "junk"


def test_predicting_from_the_file_alone(path):
    model = edited()
    model.save(path)
    fitted = json.loads(path.read_text(), parse_constant=pytest.fail)["fitted"]
    x = (X[0] + 1e12).tolist()
    joint = [
        math.log(prior)
        - sum(
            math.log(2 * math.pi * v) + (a - m) ** 2 / v
            for a, m, v in zip(x, theta, var, strict=True)
        )
        / 2
        for prior, theta, var in zip(
            fitted["class_prior_"], fitted["theta_"], fitted["var_"], strict=True
        )
    ]
    assert_allclose(joint, model.predict_joint_log_proba([x])[0])


def test_a_resaved_file(path):
    model = MODELS["by label"]()
    model.save(path)
    # JavaScript, for one, writes 20.0 as 20.
    document = json.loads(
        path.read_text(), parse_float=lambda s: int(s[:-2]) if s.endswith(".0") else float(s)
    )
    path.write_text(json.dumps(document, sort_keys=True, indent=2), "utf-8-sig", newline="\r\n")
    assert_identical(fastgnb.load(path), model, X)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data[: len(data) // 2], "truncated"),
        (lambda data: b"", "truncated"),
        (lambda data: b"[" * 10**6, "nested too deeply|truncated"),
        (lambda data: b"[1]", "not a fastgnb model"),
        (lambda data: pickle.dumps(GaussianNB()), "not UTF-8"),
        (lambda data: data.replace(b'"version": 4', b'"version": 5'), "version 5, newer"),
        (lambda data: data.replace(b'"count": [2.0', b'"count": [NaN'), "NaN is not standard"),
        (lambda data: data.replace(b'"count": [2.0', b'"count": [1e999'), "not finite"),
        (lambda data: data.replace(b'"count": [2.0', b'"count": [-2.0'), "negative"),
        (lambda data: data.replace(b'"theta_": [[1.0', b'"theta_": [[2.0'), "inconsistent: theta_"),
        (lambda data: data.replace(b"[0, 1]", b"[0, 0]"), "distinct label"),
        (lambda data: data.replace(b'"int64"', b'"U999999999"'), "cannot have the type"),
        (lambda data: data.replace(b'"edited"', b'"edited": [], "edited"'), "same key twice"),
    ],
)
def test_spoilt_files(path, spoil, message):
    GaussianNB().fit(D, D_LABELS.astype(np.int64)).save(path)
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(ValueError, match=message):
        fastgnb.load(path)


def places(node, here=()):
    children = (
        node.items()
        if isinstance(node, dict)
        else enumerate(node)
        if isinstance(node, list)
        else ()
    )
    for key, child in children:
        yield (*here, key)
        yield from places(child, (*here, key))


@pytest.mark.parametrize(("estimator", "third"), [(GaussianNB, [1, 2, 4]), (MixedNB, "rgr")])
def test_any_one_change_is_refused_or_harmless(path, estimator, third):
    model = estimator({"a": 0.5, "b": 0.5}, missing="ignore")
    rows = [[0, 1, third[0]], [2, np.nan, third[1]], [4, 2, third[2]], [6, 3, None]]
    model.fit(rows, list("aabb")).save(path)
    text, query, removed = path.read_text(), [[3.0, 2.0, third[1]]], object()
    for *parents, key in places(json.loads(text)):
        for value in (removed, None, True, -1, 10**400, "x", [], [[1]], {}):
            document = json.loads(text)
            parent = functools.reduce(operator.getitem, parents, document)
            parent[key] = value
            if value is removed:
                del parent[key]
            path.write_text(json.dumps(document))
            try:
                loaded = fastgnb.load(path)
            except ValueError as error:
                assert "Cannot load" in str(error)
            else:
                assert_array_equal(loaded.predict_proba(query), model.predict_proba(query))


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    GaussianNB().fit(D, D_LABELS).save(path)
    with pytest.raises(ValueError, match="cannot hold its type, Fraction"):
        GaussianNB().fit(D[:2], [Fraction(1), Fraction(2)]).save(path)

    def fail(descriptor):
        raise OSError("disk full")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="disk full"):
        edited().save(path)
    assert_p5(fastgnb.load(path))
    assert os.listdir(path.parent) == [path.name]


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_saving_keeps_links_and_permissions(path):
    path.touch(0o600)
    link = path.with_name("latest.json")
    link.symlink_to(path)
    GaussianNB().fit(D, D_LABELS).save(link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert_p5(fastgnb.load(path))


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="needs root")
def test_saving_keeps_the_owner(path):
    path.touch(0o600)
    os.chown(path, 1234, 5678)
    GaussianNB().fit(D, D_LABELS).save(path)
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)


def test_a_read_only_file_is_not_replaced(path):
    GaussianNB().fit(D, D_LABELS).save(path)
    path.chmod(0o444)
    with pytest.raises(PermissionError):
        edited().save(path)
    assert_p5(fastgnb.load(path))


def test_saving_while_the_file_is_being_read(path):
    edited().save(path)
    with open(path, "rb") as reader:
        done_reading = threading.Timer(0.1, reader.close)
        done_reading.start()
        GaussianNB().fit(D, D_LABELS).save(path)
        done_reading.join()
    assert_p5(fastgnb.load(path))
    assert os.listdir(path.parent) == [path.name]


def test_file_objects(path):
    model = GaussianNB().fit(D, D_LABELS)
    with open(path, "wb", buffering=0) as file:
        model.save(file)
        assert not file.closed
    with open(path, "rb") as file:
        assert_p5(fastgnb.load(file))
    for call in (model.save, fastgnb.load):
        with pytest.raises(TypeError, match="binary file object"):
            call(io.StringIO())
    with pytest.raises(ValueError, match="Cannot load the file: it is truncated"):
        fastgnb.load(io.BytesIO(b"{"))


@pytest.mark.parametrize("shape", [(40_000, 1, 20_000), (6, 20_000, 2), (600, 100, 300)])
def test_models_that_are_written_in_pieces(reload, shape):
    model = GaussianNB().fit(*blobs(*shape))
    assert_identical(reload(model), model)


def test_one_long_label_among_many(path):
    labels = ["x" * 1000, *map(str, range(70_000))]
    GaussianNB().fit(np.arange(len(labels))[:, None], labels).save(path)
    assert fastgnb.load(path).classes_[-1] == labels[0]


def test_attributes_that_another_release_rounded_differently(path):
    model = GaussianNB().fit(X, Y)
    model.save(path)
    document = json.loads(path.read_text())
    for name in ("theta_", "var_", "class_prior_", "epsilon_"):
        document["fitted"][name] = np.nextafter(document["fitted"][name], 9).tolist()
    path.write_text(json.dumps(document))
    assert_identical(fastgnb.load(path), model, X)


def test_a_decayed_model_on_a_cpu_that_flushes_to_zero(path):
    model = GaussianNB(var_smoothing=0).fit(D, D_LABELS)
    for _ in range(400):
        model.decay(0.1).learn_one([5], 1)
    model.save(path)
    # Such a CPU reads every subnormal number as 0.
    document = json.loads(
        path.read_text(), parse_float=lambda s: float(s) * (abs(float(s)) > 2e-308)
    )
    path.write_text(json.dumps(document))
    assert_array_equal(fastgnb.load(path).predict_proba(D), model.predict_proba(D))


def test_levels_of_every_type(reload):
    day = {"text": '"</script>\nü', "flag": True, "code": 2**70, "ratio": 0.1, "empty": None}
    night = {"text": "1", "flag": False, "code": -1, "ratio": 2.0, "empty": None}
    model = MixedNB(categorical_features=["code", "ratio"]).fit([day, night], ["day", "night"])
    twin = reload(model)
    assert twin.get_params() == model.get_params()
    assert repr(twin.categories_) == repr(model.categories_)
    for each in (model, twin):
        each.learn_one(day | {"text": "new", "empty": "full"}, "dusk")
    assert_identical(twin, model, [day, night])


@pytest.mark.skipif(
    (platform.machine(), platform.libc_ver()[0]) != ("x86_64", "glibc"), reason="sets MXCSR"
)
@pytest.mark.parametrize("estimator", [GaussianNB, MixedNB])
def test_a_faded_feature_with_flush_to_zero_switched_on(path, estimator):
    model = estimator().fit([[0, 1], [2, 3], [4, 4], [6, 9]], D_LABELS)
    with warnings.catch_warnings(action="ignore"):
        for i in range(3000):
            model.decay(0.5).learn_one([1, i % 3], i % 2)
    model.save(path)
    libm, usual = ctypes.CDLL("libm.so.6"), (ctypes.c_uint32 * 8)()
    libm.fegetenv(usual)
    libm.fesetenv((ctypes.c_uint32 * 8)(*usual[:7], usual[7] | 0x8040))
    try:
        probabilities = fastgnb.load(path).predict_proba([[1, 2]])
    finally:
        libm.fesetenv(usual)
    assert_allclose(probabilities, model.predict_proba([[1, 2]]), 1e-6)


def test_classes_renamed_to_tuples(reload):
    model = GaussianNB().fit(D, D_LABELS)
    model.classes_ = np.fromiter([(0, "a"), (1, "b")], object)
    assert reload(model).predict_one([5]) == (1, "b")


@pytest.mark.parametrize(
    ("kind", "old"), [(enum.IntEnum, [5, 6]), (enum.StrEnum, ["a", "b"])], ids=["int", "str"]
)
def test_enums_are_saved_by_value(path, kind, old):
    red = kind("Colour", "RED GREEN").RED
    model = GaussianNB().fit(D[:2], old).learn_one([9], red)
    model.set_params(priors={old[0]: 0.25, old[1]: 0.25, red: 0.5}).decay(1).save(path)
    loaded = fastgnb.load(path)
    assert loaded.predict_one([9]) == red
    assert loaded.learn_one([9], red).predict_proba_one([9]) == model.predict_proba_one([9])


def test_a_label_that_json_would_change(path):
    with pytest.raises(ValueError, match="two surrogates"):
        GaussianNB().fit(D[:2], ["\U0001f600", "\ud83d\ude00"]).save(path)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda document: document["learnt"]["variance"][0].__setitem__(0, 7.0),
        lambda document: document["learnt"]["kinds"].__setitem__(0, "undecided"),
        lambda document: document["settings"].update(var_smoothing=0.5),
        lambda document: document["settings"].update(feature_weights=[1, 2, 1]),
        lambda document: document["settings"]["bins"].update(edges=[[4]]),
        lambda document: document["learnt"]["binned"][0].update(gaps=[0.25, 0]),
        lambda document: document["learnt"]["binned"].clear(),
    ],
)
def test_edits_show_after_a_decay_beside_a_constant_column(path, spoil):
    X = np.column_stack([D, np.ones(4), D])
    MixedNB(bins={2: [3]}).fit(X, D_LABELS).decay(0.5).save(path)
    spoil(document := json.loads(path.read_text()))
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match="Cannot load"):
        fastgnb.load(path)
