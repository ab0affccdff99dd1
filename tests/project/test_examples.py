"""The examples, and the code in the docs."""

import doctest
import re
import shutil

import pytest
from numpy.testing import assert_array_equal
from support import ROOT, run_python

import fastgnb

EXAMPLES = ROOT / "examples"
PAGES = sorted(
    path.relative_to(ROOT).as_posix() for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
)


def test_watermelon():
    assert "good: 0.997" in run_python("-X", "utf8", EXAMPLES / "watermelon.py")


def test_drift():
    last = run_python(EXAMPLES / "drift.py").splitlines()[-1]
    _, without_decay, with_decay = map(float, last.split())
    assert without_decay < 0.5 < 0.85 < with_decay


def test_parquet(tmp_path):
    pytest.importorskip("pyarrow"), pytest.importorskip("tqdm")
    run_python(EXAMPLES / "parquet.py", "rows.parquet", "--make-rows", "150000", cwd=tmp_path)
    run_python(EXAMPLES / "parquet.py", "rows.parquet", "--save", "model.json", cwd=tmp_path)
    model = fastgnb.load(tmp_path / "model.json")
    assert model.class_count_.sum() == 150_000
    assert_array_equal(model.theta_[:, 0].round(), model.classes_)


def prose_of(path):
    return re.sub(r"```.*?```", "", path.read_text("utf-8"), flags=re.DOTALL)


def anchors_in(path):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)\)", prose_of(ROOT / page))
    for target, _, anchor in (link.partition("#") for link in links):
        path = (ROOT / page).parent / target if target else ROOT / page
        assert path.exists(), target
        assert not anchor or anchor in anchors_in(path), f"{target}#{anchor}"


@pytest.mark.parametrize("page", PAGES)
def test_docs(page, tmp_path, monkeypatch):
    text = (ROOT / page).read_text("utf-8")
    code = "\n".join(re.findall(r"```pycon\n(.*?)```", text, re.DOTALL))
    for package in set(re.findall(r">>> (?:from|import) (\w+)", code)):
        pytest.importorskip(package)
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    test = doctest.DocTestParser().get_doctest(code, {}, page, page, 0)
    assert doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(test).failed == 0
