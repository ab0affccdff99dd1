"""MixedNB's model, slowly and obviously, for rows held as dicts with None for a gap."""

import math
from collections import Counter

import numpy as np
from reference import moments, within_variance


def level_counts(rows, y, weights, name):
    """The sorted levels that have weight, and each class's weight on them."""
    counts = Counter()
    for row, label, weight in zip(rows, y, weights, strict=True):
        if row[name] is not None and weight > 0:
            counts[label, row[name]] += weight
    levels = sorted({level for _, level in counts})
    return levels, np.array([[counts[k, level] for level in levels] for k in sorted(set(y))], float)


def level_shares(counts, alpha, n_classes, level_smoothing):
    """P(level | class), from counts by class and level. So many classes have weight."""
    if level_smoothing == "laplace":
        padded = counts + alpha
    else:
        padded = counts + alpha * n_classes * counts.sum(axis=1, keepdims=True) / counts.sum()
        padded[counts.sum(axis=1) == 0] = padded.sum(axis=0)
    return padded / padded.sum(axis=1, keepdims=True)


def joint_log_proba(rows, y, weights, queries, categorical, model):
    """With the model's alpha and level_smoothing, and 0.01 of each feature's own variance."""
    classes = sorted(set(y))
    class_weights = [
        [w * (label == k) for label, w in zip(y, weights, strict=True)] for k in classes
    ]
    with np.errstate(divide="ignore"):
        joint = np.tile(np.log(np.sum(class_weights, axis=1) / sum(weights)), (len(queries), 1))
    for name in rows[0]:
        if name in categorical:
            levels, counts = level_counts(rows, y, weights, name)
            n_classes = sum(map(any, class_weights))
            for i, query in enumerate(queries):
                if query[name] in levels:
                    shares = level_shares(counts, model.alpha, n_classes, model.level_smoothing)
                    joint[i] += np.log(shares[:, levels.index(query[name])])
            continue
        values = [math.nan if row[name] is None else row[name] for row in rows]
        _, overall_mean, overall_variance = moments(values, weights)
        own = [moments(values, each) for each in class_weights]
        is_pooled = model.smoothing == "pooled"
        spread = within_variance(own, overall_variance) if is_pooled else overall_variance
        for k, (weight, mean, variance) in enumerate(own if overall_variance else ()):
            if weight == 0:
                mean, variance = overall_mean, overall_variance
            variance = float(variance + spread / 100)
            for i, query in enumerate(queries):
                if query[name] is not None:
                    squared = (query[name] - float(mean)) ** 2 / variance
                    joint[i, k] -= (math.log(2 * math.pi * variance) + squared) / 2
    return joint
