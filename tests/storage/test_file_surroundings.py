"""Files among other programs: mounts, absent libraries, and parsers that know only float64."""

import errno
import io
import json
import os
import sys

import numpy as np
import pytest
from support import D_LABELS, D, assert_identical, blobs

import fastgnb
from fastgnb import GaussianNB, MixedNB

SMALL, LARGE = GaussianNB().fit(D, D_LABELS), GaussianNB().fit(*blobs())


def text_of(model):
    model.save(file := io.BytesIO())
    return file.getvalue().decode()


def from_text(text):
    return fastgnb.load(io.BytesIO(text.encode()))


@pytest.fixture
def mounted(tmp_path, monkeypatch):
    def busy(*paths):
        raise OSError(errno.EBUSY, "Device or resource busy")

    SMALL.save(path := tmp_path / "model.json")
    monkeypatch.setattr(os, "replace", busy)
    return path


@pytest.mark.parametrize("is_folder_writable", [True, False])
def test_saving_to_a_file_that_is_a_mount(mounted, is_folder_writable, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, _: is_folder_writable or os.path.isfile(path))
    for model in (LARGE, SMALL):
        model.save(mounted)
        assert mounted.read_text() == text_of(model)
        assert os.listdir(mounted.parent) == [mounted.name]


def test_a_mount_that_is_full_keeps_the_old_model(mounted, monkeypatch):
    def sync(descriptor):
        if os.path.samestat(os.fstat(descriptor), mounted.stat()):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", sync)
    with pytest.raises(OSError, match="No space"):
        LARGE.save(mounted)
    assert_identical(fastgnb.load(mounted), SMALL)


def test_labels_that_need_what_is_not_installed(monkeypatch):
    pd = pytest.importorskip("pandas")
    times = pd.date_range("2020", periods=4, tz="Europe/Oslo")
    texts = [text_of(GaussianNB().fit(D, list(y))) for y in (pd.cut(D[:, 0], 2), times)]
    with pytest.raises(ValueError, match=r"Cannot load.*time zone 'Europe/Nowhere' is unknown"):
        from_text(texts[1].replace("Oslo", "Nowhere"))
    monkeypatch.setitem(sys.modules, "pandas", None)
    for text in texts:
        with pytest.raises(ValueError, match=r"Cannot load.*needs pandas"):
            from_text(text)


@pytest.mark.parametrize(
    "labels",
    [
        np.array([2**53, 2**53 + 1]),
        np.array([2**64 - 2, 2**64 - 1], np.uint64),
        np.array([-(10**30) - 1, -(10**30)]),
        np.array([2**60, 2**60 + 1], "m8[ns]"),
    ],
)
def test_long_integers_survive_a_parser_of_floats(labels):
    ids = [2**60, 2**60 + 1]
    model = MixedNB(dict.fromkeys(labels, 0.5) if labels.dtype.kind != "m" else None)
    model.set_params(categorical_features=["id"]).fit([{"id": each} for each in ids], labels)
    rounded = json.loads(text := text_of(model), parse_int=lambda digits: int(float(digits)))
    bare = json.loads(
        text, object_hook=lambda each: int(each["builtins.int"]) if "builtins.int" in each else each
    )
    for document in (rounded, bare):
        loaded = from_text(json.dumps(document))
        assert loaded.categories_[0].tolist() == ids
        np.testing.assert_array_equal(loaded.classes_, labels, strict=True)
        assert list(loaded.predict([{"id": each} for each in ids])) == list(labels)
