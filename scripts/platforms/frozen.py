"""A program for PyInstaller: the README's example, and all that fastgnb imports on first use."""

import pickle
import sys

import fastgnb
from fastgnb import GaussianNB

assert sys.frozen

model = GaussianNB().fit([[0], [2], [4], [6]], ["low", "low", "high", "high"])
assert model.predict([[5]]).tolist() == ["high"]
assert model.predict_proba([[5], [1e160]]).round(4).tolist() == [[0.9997, 0.0003], [1.0, 0.0]]
assert model.learn_one([20], "huge").predict_one([20]) == "huge"
assert model.predictor().predict([20]) == "huge"

melons = [
    {"colour": colour, "sugar": sugar + i / 100, "label": label}
    for colour, sugar, label in [("dark", 0.4, "good"), ("pale", 0.0, "bad")]
    for i in range(20)
]
melon = {"colour": "pale", "sugar": 0.05}
for model in fastgnb.MixedNB(), fastgnb.TunedNB(fastgnb.MixedNB()):
    model.fit(melons, "label").save("model.json")
    for twin in model, fastgnb.load("model.json"), pickle.loads(pickle.dumps(model)):
        assert twin.predict_one(melon) == "bad"
    print(model.explain(melon))
fastgnb.show_config()
