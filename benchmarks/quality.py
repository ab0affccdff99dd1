"""TunedNB against logistic regression and gradient boosting. Prints two Markdown tables.

    python benchmarks/quality.py FOLDER

FOLDER holds tables as *.csv.gz, each with its classes in a column named "label". Without it,
the tables are scikit-learn's bundled ones and some synthetic ones.
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import as_ratio, as_table, as_time, geometric_mean, in_turns, make_data
from sklearn import datasets
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

import fastgnb

OURS = "`TunedNB`"
LEAST_TIMED_ROWS = 4000


def logistic(X, model):
    numbers = X.select_dtypes("number").columns
    encoder = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), numbers),
        remainder=OneHotEncoder(handle_unknown="ignore"),
    )
    return make_pipeline(encoder, model)


def boosting(X, **options):
    texts = X.select_dtypes(exclude="number").columns
    codes = OrdinalEncoder(
        handle_unknown="use_encoded_value", unknown_value=np.nan, max_categories=255
    )
    model = HistGradientBoostingClassifier(
        categorical_features=list(range(len(texts))) or None, random_state=0, **options
    )
    return make_pipeline(make_column_transformer((codes, texts), remainder="passthrough"), model)


def contenders(X):
    """Each model's variants. The best one gives its log-loss, and the first its time."""
    penalised = LogisticRegressionCV(
        Cs=[0.01, 0.1, 1, 10],
        l1_ratios=[0],
        cv=3,
        scoring="neg_log_loss",
        max_iter=1000,
        use_legacy_attributes=False,
    )
    return {
        "priors alone": [DummyClassifier()],
        "`MixedNB`": [fastgnb.MixedNB()],
        OURS: [fastgnb.TunedNB(fastgnb.MixedNB())],
        "logistic regression": [
            logistic(X, model) for model in (LogisticRegression(max_iter=1000), penalised)
        ],
        "gradient boosting": [boosting(X), boosting(X, max_depth=3, early_stopping=True)],
    }


def cross_validate(model, X, y):
    """The log-loss of the out-of-fold predictions."""
    probabilities = np.empty((len(y), len(np.unique(y))))
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(X, y):
        probabilities[test] = model.fit(X.iloc[train], y[train]).predict_proba(X.iloc[test])
    return log_loss(y, probabilities)


def losses(tables):
    rows, ratios = [], []
    for name, (X, y) in tables.items():
        found = {
            contender: min(cross_validate(model, X, y) for model in variants)
            for contender, variants in contenders(X).items()
        }
        ratios.append([loss / found[OURS] for loss in found.values()])
        shape = f"{len(X):,} × {X.shape[1]}, {len(np.unique(y))}"
        rows.append([name, shape, *(f"{loss:.3f}" for loss in found.values())])
    medians = [f"{ratio:.2f}" for ratio in np.median(ratios, axis=0)]
    rows.append([f"median, over {OURS}'s", "", *medians])
    return as_table(["table", "rows × features, classes", *found], rows)


def times(tables):
    rows, ratios = [], []
    for name, (X, y) in tables.items():
        models = {contender: variants[0] for contender, variants in list(contenders(X).items())[2:]}
        fits = in_turns([partial(model.fit, X, y) for model in models.values()], 2, pause=0.1)
        calls = [partial(model.predict_proba, X) for model in models.values()]
        predictions = in_turns(calls, 2, pause=0.1)
        ratios.append([time / each[0] for each in (fits, predictions) for time in each])
        rows.append([name, *map(as_time, [*fits, *predictions])])
    means = [as_ratio(geometric_mean(column)) for column in zip(*ratios, strict=True)]
    rows.append([f"geometric mean, over {OURS}'s", *means])
    header = [f"`{call}`: {name}" for call in ("fit", "predict_proba") for name in models]
    return as_table(["table", *header], rows)


def tables_in(folder):
    frames = {
        path.name.removesuffix(".csv.gz"): pd.read_csv(path)
        for path in sorted(folder.glob("*.csv.gz"))
    }
    if not frames:
        raise SystemExit(f"There is no *.csv.gz in {folder}.")
    return {name: (f.drop(columns="label"), f["label"].to_numpy()) for name, f in frames.items()}


def other_tables():
    redundant = {"n_informative": 8, "n_redundant": 12, "n_features": 25, "random_state": 0}
    tables = {
        "iris": datasets.load_iris(return_X_y=True),
        "wine": datasets.load_wine(return_X_y=True),
        "breast cancer": datasets.load_breast_cancer(return_X_y=True),
        "digits": datasets.load_digits(return_X_y=True),
        "synthetic, independent": make_data(3000, 20, 4),
        "synthetic, redundant": datasets.make_classification(3000, n_classes=5, **redundant),
        "synthetic, 3% positive": datasets.make_classification(3000, weights=[0.97], **redundant),
    }
    return {name: (pd.DataFrame(X), y) for name, (X, y) in tables.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path)
    folder = parser.parse_args().folder
    # The tables are taken as they are, IDs included.
    warnings.simplefilter("ignore", UserWarning)
    tables = tables_in(folder) if folder else other_tables()
    print(losses(tables))
    if large := {name: (X, y) for name, (X, y) in tables.items() if len(y) >= LEAST_TIMED_ROWS}:
        print(f"\n{times(large)}")
