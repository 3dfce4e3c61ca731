"""Reproduce figures from two textbooks.

They are from *The Elements of Statistical Learning* (vowel, saheart) and *An
Introduction to Statistical Learning* (default, smarket). Run as
``python -m benchmarks.published --data DIR``, where DIR, or its folder ``textbook``,
holds vowel_train.csv, vowel_test.csv, saheart.csv, default.csv and smarket.csv. A
figure must agree in every digit printed; otherwise the exit status is 1.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import confusion_matrix

from sklearn_risk import (
    LinearDiscriminant,
    PlugInClassifier,
    QuadraticDiscriminant,
    SurrogateClassifier,
)
from sklearn_risk.inspection import coefficient_table


def logistic():
    return SurrogateClassifier(loss="logistic", penalty=None, tol=1e-12)


def counts(y, predicted):
    """Return TN, FN, FP and TP."""
    return confusion_matrix(y, predicted).ravel(order="F")


def vowel(folder):
    train, test = (pd.read_csv(folder / f"vowel_{p}.csv") for p in ("train", "test"))
    for name, model, published in [
        ("LDA", LinearDiscriminant(), "167 257"),
        ("QDA", QuadraticDiscriminant(), "6 244"),
        ("multinomial logistic", logistic(), "118 237"),
    ]:
        model.fit(train.drop(columns="y"), train["y"])
        errors = [
            np.sum(model.predict(table.drop(columns="y")) != table["y"])
            for table in (train, test)
        ]
        yield f"{name}: training and test errors", errors, published


def saheart(folder):
    table = pd.read_csv(folder / "saheart.csv")
    table["famhist"] = table["famhist"] == "Present"
    X = table[["sbp", "tobacco", "ldl", "famhist", "obesity", "alcohol", "age"]]
    model = logistic().fit(X, table["chd"])
    yield (
        "logistic: intercept and coefficients",
        [*model.intercept_, *model.coef_[0]],
        "-4.130 0.006 0.080 0.185 0.939 -0.035 0.001 0.043",
    )
    yield (
        "logistic: standard errors",
        coefficient_table(model, X, table["chd"]).std_error,
        "0.964 0.006 0.026 0.057 0.225 0.029 0.004 0.010",
    )


def default(folder):
    table = pd.read_csv(folder / "default.csv")
    table["student"] = table["student"] == "Yes"
    X, y = table[["balance", "student"]], table["default"]
    for threshold, published in [(0.5, "9644 252 23 81"), (0.2, "9432 138 235 195")]:
        rule = PlugInClassifier(LinearDiscriminant(unbiased=True), threshold=threshold)
        found = counts(y, rule.fit(X, y).predict(X))
        yield f"LDA, plug-in at {threshold}: TN FN FP TP", found, published
    model = logistic().fit(X[["balance"]], y)
    found = [*model.intercept_, *model.coef_[0]]
    yield "logistic: intercept and slope", found, "-10.6513 0.0055"


def smarket(folder):
    table = pd.read_csv(folder / "smarket.csv")
    X, y, past = table[["Lag1", "Lag2"]], table["Direction"], table["Year"] < 2005
    for name, kind, published_counts, published_down in [
        ("LDA", LinearDiscriminant, "35 35 76 106", "0.4901792"),
        ("QDA", QuadraticDiscriminant, "30 20 81 121", "0.4873243"),
    ]:
        model = kind(unbiased=True).fit(X[past], y[past])
        found = counts(y[~past], model.predict(X[~past]))
        yield f"{name}: TN FN FP TP", found, published_counts
        down = model.predict_proba(X[~past])[0, 0]
        yield f"{name}: first P(Down)", [down], published_down


def printed_like(values, published):
    """Return the values with as many decimals as the published ones have."""
    decimals = [len(figure.partition(".")[2]) for figure in published.split()]
    return " ".join(f"{v:.{d}f}" for v, d in zip(values, decimals, strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    folder = parser.parse_args().data
    if (folder / "textbook").is_dir():
        folder /= "textbook"
    mismatches = 0
    for study in (vowel, saheart, default, smarket):
        for what, values, published in study(folder):
            found = printed_like(values, published)
            verdict = "ok" if found == published else f"MISMATCH, published {published}"
            mismatches += found != published
            print(f"{study.__name__}, {what} = {found}  {verdict}")
    sys.exit(f"{mismatches} figure(s) differ." if mismatches else None)


if __name__ == "__main__":
    main()
