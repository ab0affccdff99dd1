"""A few rows at a time, as services send them: arrays, records and frames."""

import dataclasses
import warnings
from functools import partial

import mixed
import numpy as np
import pandas
import peers
import polars
import pyarrow
from harness import as_table, as_time, assert_agree, in_turns, judged, make_data
from sklearn import naive_bayes

from fastgnb import GaussianNB, MixedNB


def _lead(name, ours, peer, theirs, at_least):
    fast, slow = in_turns([ours, theirs])
    ratio = f"{judged(slow / fast, at_least)} as fast"
    return [name, as_time(fast), peer, as_time(slow), ratio, f"{at_least}× or more"]


def _overhead(name, call, usual_name, usual, at_most):
    slow, fast = in_turns([call, usual])
    ratio = f"{judged(slow / fast, 0, at_most)} the time"
    return [name, as_time(slow), usual_name, as_time(fast), ratio, f"at most {at_most}×"]


def few_rows(seed):
    X, y = make_data(2000, 100, 70, seed)
    ours = GaussianNB().fit(X, y).predict_proba
    theirs = peers.numba_row_predictor(naive_bayes.GaussianNB().fit(X, y))
    for n in (2, 3, 5, 8, 12, 16):
        assert_agree(ours(X[:n]), theirs(X[:n]))
        name = f"`predict_proba`, {n} × 100, 70"
        yield _lead(name, partial(ours, X[:n]), "a Numba loop", partial(theirs, X[:n]), 2)


def small_fits(seed):
    for shape in [(150, 4, 3), (100, 32, 10), (200, 16, 2)]:
        X, y = make_data(*shape, seed)
        ours, theirs = (partial(m.fit, X, y) for m in (GaussianNB(), naive_bayes.GaussianNB()))
        assert_agree(ours(), theirs())
        yield _lead("`fit`, {} × {}, {}".format(*shape), ours, "scikit-learn", theirs, 50)


def wide_frames(seed):
    for n_classes in (2, 10):
        X, y = make_data(200, 1000, n_classes, seed)
        frame = polars.DataFrame(X)
        ours, theirs = (
            partial(model.fit(frame, y).predict_proba, frame[:30])
            for model in (GaussianNB(), naive_bayes.GaussianNB())
        )
        assert_agree(ours(), theirs())
        name = f"`predict_proba`, polars, 30 × 1,000, {n_classes}"
        yield _lead(name, ours, "scikit-learn", theirs, 1.5)


def _each(call, rows):
    return [call(row) for row in rows]


def _visit_columns(frame):
    return [column.array for _, column in frame.items()]


def tables(seed, data):
    columns, y = mixed.adult(seed, data, 1)
    frame = pandas.DataFrame({name.replace("-", "_"): values for name, values in columns.items()})
    model, dicts = MixedNB().fit(frame, y), frame[:300].to_dict("records")
    record = dataclasses.make_dataclass("Record", list(frame))
    for kind, rows in [("dicts", dicts), ("dataclasses", [record(**row) for row in dicts])]:
        for n in (1, 10, 300):
            assert_agree(model.predict_proba(rows[:n]), model.predict_proba(frame[:n]))
            yield _overhead(
                f"`predict_proba`, {kind} in a list of {n}",
                partial(model.predict_proba, rows[:n]),
                "`predict_proba_one` on each",
                partial(_each, model.predict_proba_one, rows[:n]),
                1,
            )
    for n in (1, 30, 300):
        yield _overhead(
            f"`predict_proba`, pandas with text, {n} × {frame.shape[1]}",
            partial(model.predict_proba, frame[:n]),
            "visiting its columns",
            partial(_visit_columns, frame[:n]),
            1.5,
        )
    pieces = [frame[start : start + 100] for start in range(0, 30_000, 100)]
    chunked = pyarrow.Table.from_pandas(pandas.concat(pieces), preserve_index=False)
    whole = chunked.combine_chunks()
    assert chunked.column(frame.select_dtypes("str").columns[0]).num_chunks == len(pieces)
    assert_agree(model.predict_proba(chunked), model.predict_proba(whole))
    yield _overhead(
        f"`predict_proba`, Arrow text in {len(pieces)} chunks",
        partial(model.predict_proba, chunked),
        "one chunk",
        partial(model.predict_proba, whole),
        1.3,
    )


def fading_levels():
    rows = [{"user": f"user {i}", "amount": i % 97} for i in range(60_000)]
    with warnings.catch_warnings(action="ignore"):  # that the column looks like an ID
        fading, steady = (MixedNB().fit(rows, np.arange(len(rows)) % 2) for _ in range(2))

    def step(model, factor=None):
        model.predict_one(rows[7])
        if factor:
            model.decay(factor)
        model.learn_one(rows[7], 1)

    # A factor so near 1 keeps all the levels alive.
    name = "predict, `decay` and `learn_one`, 60,000 levels"
    yield _overhead(name, partial(step, fading, 1 - 1e-7), "no `decay`", partial(step, steady), 3)


def small(seed, data=None):
    cases = few_rows(seed), small_fits(seed), wide_frames(seed), tables(seed, data), fading_levels()
    header = ["work", "fastgnb", "against", "its time", "ratio", "target"]
    return as_table(header, [row for case in cases for row in case])
