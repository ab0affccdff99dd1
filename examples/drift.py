"""Two classes swap places halfway through a stream. Only the model that decays recovers."""

import numpy as np

from fastgnb import GaussianNB

N_ROWS, REPORT_EVERY = 8000, 500

rng = np.random.default_rng(0)
plain, forgetful = GaussianNB(), GaussianNB()
hits = np.zeros((N_ROWS, 2))

print(" rows  plain  decayed")
for i in range(N_ROWS):
    label = int(rng.integers(2))
    x = rng.normal(2 * (label if i < 0.6 * N_ROWS else 1 - label), size=2)
    hits[i] = [model.predict_one(x) == label for model in (plain, forgetful)]
    plain.learn_one(x, label)
    # This remembers about the last 1 / (1 - 0.995) = 200 rows.
    forgetful.decay(0.995).learn_one(x, label)
    if (i + 1) % REPORT_EVERY == 0:
        accuracy = hits[i + 1 - REPORT_EVERY : i + 1].mean(axis=0)
        print(f"{i + 1:5}  {accuracy[0]:5.2f}  {accuracy[1]:7.2f}")
