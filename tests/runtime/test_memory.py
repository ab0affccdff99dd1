"""Inputs are not changed, copied whole or held whole, and none hangs a forked process."""

import sys
import textwrap

import pytest
from support import run_code

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, and forks")
for library in ("pandas", "polars", "pyarrow"):
    pytest.importorskip(library)

PRELUDE = """
import os, re, signal, warnings
import numpy as np, pandas as pd, polars as pl, pyarrow as pa
from fastgnb import GaussianNB, MixedNB

def megabytes(field):
    with open("/proc/self/status") as status:
        return int(re.search(field + r":\\s+(\\d+)", status.read())[1]) / 1000

def growth(call):
    with open("/proc/self/clear_refs", "w") as peak:
        peak.write("5")
    before = megabytes("VmRSS")
    call()
    return megabytes("VmHWM") - before
"""


def run(code):
    return run_code(PRELUDE + textwrap.dedent(code))


def test_resident_memory():
    # Each table has 24 million cells: 96 MB as codes, and twice that as numbers.
    report = run("""
        n, names = 1_000_000, [f"x{j}" for j in range(24)]
        y = np.arange(n) % 2
        numbers, text = np.arange(n // 4) / 7, pa.array(np.array(["a", "b", "c"])[y[: n // 4]])

        def arrow(column):
            return pa.table(dict.fromkeys(names, pa.chunked_array([column] * 4)))

        def stream():
            batches = (
                pa.record_batch({name: numbers[: n // 100] + 1 for name in names})
                for _ in range(100)
            )
            return pa.RecordBatchReader.from_batches(arrow(numbers).schema, batches)

        tables = {
            "polars in chunks": pl.from_arrow(arrow(numbers), rechunk=False),
            "polars in one chunk": pl.DataFrame(dict.fromkeys(names, pl.Series(np.arange(n)))),
            "half floats": arrow(pa.array((numbers % 9).astype(np.float16))),
            "Arrow text": arrow(text),
            "dictionaries": arrow(text.dictionary_encode()),
            "pandas text": arrow(text).to_pandas(types_mapper=pd.ArrowDtype),
            "nullable": pd.DataFrame(dict.fromkeys(names, pd.array(y, "Int8")), copy=False),
            "objects": np.broadcast_to(np.array(["a", "b"], object)[y, None], (n, 24)),
            "stream": None,
        }
        for kind, X in tables.items():
            def use():
                model = MixedNB().fit(stream() if X is None else X, y)
                model.predict(stream() if X is None else X)
            print(kind, round(growth(use)), sep=":")
    """)
    used = dict(line.split(":") for line in report.splitlines())
    assert len(used) == 9
    assert {kind: size for kind, size in used.items() if int(size) > 60} == {}


def test_polars_after_a_fork():
    assert run("""
        warnings.simplefilter("ignore")
        results = []
        for n in (1, 50, 200_000):
            part = pl.DataFrame({"a": np.tile([0, 2, 4, 6], n), "b": 0.5, "t": "x"})
            frame = pl.concat([part, part], rechunk=False).with_columns(y=pl.col("a") > 3)
            frames = [frame.drop("t"), frame, frame.cast({"t": pl.Categorical})]
            chunks = [each.n_chunks("all") for each in frames]
            part.to_numpy()  # starts the thread pool that a child lacks
            if os.fork() == 0:
                signal.alarm(60)
                scores = [MixedNB().fit(each, "y").score(each, each["y"]) for each in frames]
                is_same = chunks == [each.n_chunks("all") for each in frames]
                os._exit(int(sum(scores)) + is_same)
            results.append(os.waitstatus_to_exitcode(os.wait()[1]))
        print(results)
    """) == "[4, 4, 4]\n"  # fmt: skip


def test_labels_stay_out_of_polars_categories():
    if not hasattr(sys.modules["polars"], "Categories"):
        pytest.skip("needs global categories")
    assert run("""
        held = pl.Series(["own"], dtype=pl.Categorical)
        GaussianNB().fit(np.arange(2000.0)[:, None], pl.Series(["a", "b"] * 1000))
        print([name for name in pl.Categories() if name])
    """) == "['own']\n"  # fmt: skip
