"""Is this watermelon good? Data: Zhou Zhihua, Machine Learning (2016), data set 3.0."""

import fastgnb

# Density and sugar content.
GOOD = [(0.697, 0.460), (0.774, 0.376), (0.634, 0.264), (0.608, 0.318), (0.556, 0.215),
        (0.403, 0.237), (0.481, 0.149), (0.437, 0.211)]  # fmt: skip
BAD = [(0.666, 0.091), (0.243, 0.267), (0.245, 0.057), (0.343, 0.099), (0.639, 0.161),
       (0.657, 0.198), (0.360, 0.370), (0.593, 0.042), (0.719, 0.103)]  # fmt: skip

model = fastgnb.GaussianNB().fit(GOOD + BAD, ["good"] * len(GOOD) + ["bad"] * len(BAD))
model.feature_names_in_ = ["density", "sugar"]

melon = {"density": 0.697, "sugar": 0.460}
for label, probability in model.predict_proba_one(melon).items():
    print(f"{label}: {probability:.3f}")
print(f"\n{model.explain(melon)}\n")
fastgnb.show_config()
