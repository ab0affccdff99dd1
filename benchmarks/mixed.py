"""Tables of text and numbers, against scikit-learn's encoder and its two naive Bayes models."""

from pathlib import Path

import numpy as np
import pandas
import polars
import pyarrow
from harness import as_table, as_time, assert_agree, best_time, judged
from sklearn import naive_bayes, preprocessing

from fastgnb import MixedNB

# As in the Adult table.
N_ROWS, LEVEL_COUNTS, N_NUMERIC = 32_561, [8, 16, 7, 14, 6, 5, 2, 41], 6
# Answers are checked with scikit-learn's kinds of smoothing, and timed with the defaults.
LIKE_SKLEARN = {"smoothing": "capped", "level_smoothing": "laplace"}


class Combined:
    """OrdinalEncoder, CategoricalNB and GaussianNB put together, with MixedNB's methods."""

    def __init__(self, categorical):
        self.categorical = categorical

    def _split(self, X):
        names = X.column_names if isinstance(X, pyarrow.Table) else X.columns
        numeric = [name for name in names if name not in self.categorical]
        if isinstance(X, pyarrow.Table):
            return X.select(self.categorical).to_pandas(), X.select(numeric)
        return X[self.categorical], X[numeric]

    def fit(self, X, y, sample_weight=None):
        text, numbers = self._split(X)
        self.encoder = preprocessing.OrdinalEncoder(dtype=np.int32)
        codes = self.encoder.fit_transform(text)
        self.levels = naive_bayes.CategoricalNB().fit(codes, y, sample_weight)
        self.gaussians = naive_bayes.GaussianNB().fit(numbers, y, sample_weight)
        return self

    def predict_joint_log_proba(self, X):
        text, numbers = self._split(X)
        joint = self.levels.predict_joint_log_proba(self.encoder.transform(text))
        return (
            joint + self.gaussians.predict_joint_log_proba(numbers) - self.levels.class_log_prior_
        )

    def predict_proba(self, X):
        joint = self.predict_joint_log_proba(X)
        likelihoods = np.exp(joint - joint.max(axis=1, keepdims=True))
        return likelihoods / likelihoods.sum(axis=1, keepdims=True)

    def predict(self, X):
        return self.levels.classes_[self.predict_joint_log_proba(X).argmax(axis=1)]


def make_table(rng, y, level_counts, n_numeric):
    """Columns by name: text in object arrays, with a few common levels, and then integers."""
    columns = {}
    for j, n_levels in enumerate(level_counts):
        levels = np.array([f"{'level-' * (1 + i % 3)}{i}" for i in range(n_levels)], object)
        columns[f"t{j}"] = levels[
            (rng.zipf(1.5, len(y)) + y * (rng.random(len(y)) < 0.3)) % n_levels
        ]
    return columns | {f"x{j}": rng.poisson(30 + y % 7) for j in range(n_numeric)}


def _in_pandas(dtype):
    def hold(columns):
        return pandas.DataFrame({
            name: pandas.Series(values, dtype=dtype if values.dtype == object else None)
            for name, values in columns.items()
        })  # fmt: skip

    return hold


def _in_polars(columns):
    return polars.from_arrow(pyarrow.table(columns))


# For each way to hold the columns, the ratio to reach.
CONTAINERS = {
    "pandas, categorical": (_in_pandas("category"), 60),
    "pandas, Arrow-backed text": (_in_pandas("string[pyarrow]"), 30),
    "pandas, Python strings": (_in_pandas(object), 10),
    "polars, text": (_in_polars, 30),
    "Arrow, text": (pyarrow.table, 30),
}


def adult(seed, folder, n_copies):
    """The Adult table's columns and labels, or without its folder those of a table like it."""
    if folder is None:
        rng = np.random.default_rng(seed)
        y = (rng.random(n_copies * N_ROWS) < 0.25).astype(int)
        return make_table(rng, y, LEVEL_COUNTS, N_NUMERIC), y
    frame = pandas.read_csv(Path(folder) / "adult.csv.gz")
    frame = pandas.concat([frame.fillna("unknown")] * n_copies)
    y = pandas.factorize(frame.pop("label"))[0]
    return {name: column.to_numpy() for name, column in frame.items()}, y


def mixed(seed, data=None):
    columns, y = adult(seed, data, 10)
    categorical, rows = [name for name in columns if columns[name].dtype == object], []
    for name, (hold, target) in CONTAINERS.items():
        X, ours, theirs, row = hold(columns), MixedNB(), Combined(categorical), [name]
        for method, arguments in [("fit", (X, y)), ("predict_proba", (X,))]:
            fast, slow = (best_time(getattr(m, method), *arguments) for m in (ours, theirs))
            row += [f"{as_time(fast)} / {as_time(slow)}", judged(slow / fast, target)]
        alike = MixedNB(**LIKE_SKLEARN).fit(X, y)
        assert_agree(alike.predict_proba(X)[:5000], theirs.predict_proba(X[:5000]))
        rows.append([*row, f"{target}×"])

    X = _in_pandas(object)(columns)
    (record,), theirs = X[:1].to_dict("records"), Combined(categorical).fit(X, y)
    fast, slow = best_time(ours.predict_proba_one, record), best_time(theirs.predict_proba, X[:1])
    times = f"{as_time(fast)} / {as_time(slow)}"
    rows.append(
        ["one dict, or a one-row frame", "", "", times, judged(slow / fast, 2000), "2,000×"]
    )
    note = f"{'Adult, repeated to' if data else 'A table like Adult, of'} {len(y):,} rows."
    header = ["columns", "`fit`", "ratio", "`predict_proba`", "ratio", "target"]
    return f"{note}\n\n{as_table(header, rows)}"
