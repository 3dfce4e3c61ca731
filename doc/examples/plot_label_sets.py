"""
Sets of labels for smudged digits
=================================

Where one answer would often be wrong, a short list can be right as often as you need.
:class:`~sklearn_risk.ConformalClassifier` gives each image a set of digits that holds
the true one for at least 95% of new images, with 95% confidence.
"""

# %%
# Fit the rule
# ------------
import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from sklearn_risk import ConformalClassifier, Standardizer, SurrogateClassifier

X, y = load_digits(return_X_y=True)
X = X + np.random.default_rng(0).normal(scale=5, size=X.shape)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)

model = make_pipeline(Standardizer(), SurrogateClassifier(alpha=0.03))
rule = ConformalClassifier(model, coverage=0.95, delta=0.05, random_state=0)
print(rule.fit(X_train, y_train).certificate_)

# %%
# On new images
# -------------
# The sets are long only where the best answer is doubtful.
sets = rule.predict_set(X_test)
sizes = sets.sum(axis=1)
covered = sets[np.arange(len(y_test)), y_test]
right = rule.predict(X_test) == y_test
print(f"The best answer is right for {right.mean():.1%} of the images.")
print(f"The set is, for {covered.mean():.1%}, and has {sizes.mean():.2f} digits.")

shown = [1, 2, 3]
figure, axes = plt.subplots(3, 6, figsize=(8, 4.8), layout="constrained")
for size, row in zip(shown, axes, strict=True):
    for ax, index in zip(row, np.flatnonzero(sizes == size), strict=False):
        ax.imshow(X_test[index].reshape(8, 8), cmap="gray_r", vmin=0, vmax=16)
        listed = ", ".join(map(str, rule.classes_[sets[index]]))
        ax.set(title=f"{{{listed}}}", xlabel=f"is {y_test[index]}")
        ax.set(xticks=[], yticks=[])
plt.show()

# %%
# What the size tells
# -------------------
# The promise is over all images together, and not for each size of set.
_, ax = plt.subplots(layout="constrained")
bins = np.digitize(sizes, [2, 3])
for shift, label, hits in [(-0.2, "Best answer", right), (0.2, "Set", covered)]:
    shares = [hits[bins == k].mean() for k in range(3)]
    ax.bar(np.arange(3) + shift, shares, width=0.4, label=label)
names = ["At most 1 digit", "2 digits", "3 or more"]
ax.set_xticks(
    range(3),
    [f"{n}\n({np.mean(bins == k):.0%} of images)" for k, n in enumerate(names)],
)
ax.set(
    ylabel="Share that holds the true digit",
    ylim=(0, 1.15),
    yticks=np.linspace(0, 1, 6),
)
ax.legend(loc="upper center", ncols=2)
plt.show()
