"""Time fastgnb against scikit-learn on one shape: python compare.py ROWS FEATURES CLASSES"""

import argparse

from harness import as_ratio, as_time, assert_agree, best_time, describe_machine, make_data
from sklearn import naive_bayes

import fastgnb

parser = argparse.ArgumentParser(description=__doc__)
for name in ("rows", "features", "classes"):
    parser.add_argument(name, type=int)
parser.add_argument("--dtype", choices=["float64", "float32"], default="float64")
arguments = parser.parse_args()

# Even one query row needs a model that has seen every class a few times.
X, y = make_data(max(arguments.rows, 20 * arguments.classes), arguments.features, arguments.classes)
X = X.astype(arguments.dtype, copy=False)
queries = X[: arguments.rows]
ours, theirs = fastgnb.GaussianNB(), naive_bayes.GaussianNB()
exact = naive_bayes.GaussianNB().fit(X.astype(float, copy=False), y)

print(describe_machine(["fastgnb", "scikit-learn", "numpy"]))
print(f"{'call':14}{'rows':>12}{'scikit-learn':>14}{'fastgnb':>12}{'ratio':>9}")
for method, data in [("fit", (X, y)), ("predict_proba", (queries,)), ("predict", (queries,))]:
    our_call, their_call = getattr(ours, method), getattr(theirs, method)
    if method == "fit":
        assert_agree(our_call(*data), exact)
    else:
        sample = queries[:10_000]
        assert_agree(our_call(sample), getattr(exact, method)(sample.astype(float)), 1e-6)
    fast, slow = (best_time(call, *data) for call in (our_call, their_call))
    print(
        f"{method:14}{len(data[0]):12,}{as_time(slow):>14}{as_time(fast):>12}"
        f"{as_ratio(slow / fast):>9}"
    )
