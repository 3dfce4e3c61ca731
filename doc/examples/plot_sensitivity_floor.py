"""
Screening with a sensitivity floor at each site
===============================================

Three clinics share one test, which must find 90% of the ill. One threshold keeps that
promise over all patients, and can still fail a whole clinic.
:class:`~sklearn_risk.RecallFloorClassifier` with ``by`` keeps it at every clinic, with
95% confidence for all of them together.
"""

# %%
# The patients
# ------------
# They are simulated. The rural clinic is the smallest, and sees the illness at an
# earlier stage, when it raises the marker less.
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline

from sklearn_risk import RecallFloorClassifier, Standardizer, SurrogateClassifier
from sklearn_risk.plot import NeymanPearsonDisplay

rng = np.random.default_rng(0)


def patients(n):
    site = rng.choice(3, size=n, p=[0.55, 0.3, 0.15])
    ill = rng.random(n) < 0.2
    marker = rng.normal(ill * np.array([3.2, 2.8, 2.0])[site])
    names = np.array(["city", "suburban", "rural"])
    X = pd.DataFrame({"marker": marker, "site": names[site]})
    return X, np.where(ill, "ill", "well")


X, y = patients(20_000)
X_new, y_new = patients(50_000)

# %%
# One threshold, and one for each site
# ------------------------------------
# The model need not use the column that ``by`` names.
model = make_pipeline(
    make_column_transformer((Standardizer(), ["marker"])), SurrogateClassifier()
)
options = {"min_recall": 0.9, "pos_label": "ill", "random_state": 0}
pooled = RecallFloorClassifier(model, **options).fit(X, y)
by_site = RecallFloorClassifier(model, by="site", **options).fit(X, y)
print(by_site.certificates_["rural"])

# %%
# On new patients
# ---------------
# The single threshold misses far more than a tenth of the rural clinic's ill. With its
# own threshold that clinic finds them, and pays in false alarms.
found = {
    "One threshold": pooled.predict(X_new) == "ill",
    'by="site"': by_site.predict(X_new) == "ill",
}
sensitivity = pd.DataFrame(found)[y_new == "ill"].groupby(X_new["site"]).mean()
print(sensitivity.round(3))

_, (left, right) = plt.subplots(1, 2, figsize=(10, 4.2), layout="constrained")
sensitivity.plot.bar(ax=left, rot=0, xlabel="", ylabel="Sensitivity", ylim=(0, 1.18))
left.axhline(0.9, color="black", linestyle="--", label="Floor")
left.set_yticks(np.linspace(0, 1, 6))
left.legend(loc="upper center", ncols=3)
NeymanPearsonDisplay.from_estimator(by_site, X_new, y_new, ax=right)
right.set_title('Operating points with by="site"')
plt.show()
