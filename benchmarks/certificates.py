"""Every certificate beside the error that it bounds.

    python -m benchmarks.certificates [--data DIR] [--table NAME]

The first table is on Gaussian classes, whose true risk is known. The second is on the
bundled binary data sets and the binary ``.npz`` files in DIR. The third is on
segments, comparisons and cross-validated estimates, against known risks.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.stats import norm
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from benchmarks.datasets import from_folder
from sklearn_risk import Standardizer, SurrogateClassifier, UnitNormalizer
from sklearn_risk.bounds import certify, certify_segments, compare
from sklearn_risk.distributions import GaussianClasses
from sklearn_risk.model_selection import estimate_risk

METHODS = ("holdout", "vc", "pac_bayes", "rademacher", "stability")
HELD_OUT = 0.3
N_SPLITS = 10
N_TRIALS = 1000
STABLE_ALPHAS = (0.01, 0.1, 1.0)


def certified_models(model, X, y, seed):
    """Yield, in the order of METHODS, a model made from these rows and its bound."""
    X_fit, X_new, y_fit, y_new = train_test_split(
        X, y, test_size=HELD_OUT, random_state=seed
    )
    yield model.fit(X_fit, y_fit), certify(model, X_new, y_new).upper
    model.fit(X, y)
    for method in METHODS[1:-1]:
        yield model, certify(model, X, y, method=method).upper
    candidates = []
    for alpha in STABLE_ALPHAS:
        stable = SurrogateClassifier("hinge", alpha=alpha, fit_intercept=False)
        stable = make_pipeline(UnitNormalizer(), stable).fit(X, y)
        certificate = certify(
            stable, X, y, method="stability", n_candidates=len(STABLE_ALPHAS)
        )
        candidates.append((stable, certificate.upper))
    yield min(candidates, key=lambda candidate: candidate[1])


def print_row(name, cells):
    print(f"{name:<28}" + "".join(f"{cell:>15}" for cell in cells), flush=True)


def print_means(name, results):
    means = np.mean(results, axis=0)
    print_row(name, [f"{upper:.3f} ({risk:.3f})" for upper, risk in means])


def gaussian_problem():
    mean = np.full(5, norm.isf(0.1) / np.sqrt(5))
    return GaussianClasses([-mean, mean], np.eye(5))


def gaussian_table(n_repeats):
    problem = gaussian_problem()
    print(f"Bayes risk 0.1, 5 features: mean bound (true risk) of {n_repeats} samples")
    print_row("rows", METHODS)
    failures = np.zeros(len(METHODS), dtype=int)
    for n in (1_000, 10_000, 100_000):
        results = np.array(
            [
                [
                    # A rule through the origin is blind to the length of a row.
                    (upper, problem.risk(model[-1]))
                    for model, upper in certified_models(
                        make_pipeline(SurrogateClassifier()),
                        *problem.sample(n, random_state=seed),
                        seed,
                    )
                ]
                for seed in range(n_repeats)
            ]
        )
        failures += (results[..., 0] < results[..., 1]).sum(axis=0)
        print_means(f"{n:,}", results)
    print_row("bounds under the true risk", [f"{k}/{3 * n_repeats}" for k in failures])


def real_data(folder):
    yield "breast cancer", *load_breast_cancer(return_X_y=True)
    X, digit = load_digits(return_X_y=True)
    yield "digits, odd", X, digit % 2
    for data in from_folder(folder) if folder else ():
        if data.n_classes == 2:
            yield data


def real_table(folder):
    print(f"Real data: mean bound (error on a further quarter) of {N_SPLITS} splits")
    print_row("rows x features", METHODS)
    for name, X_all, y_all in real_data(folder):
        scaler = UnitNormalizer() if sparse.issparse(X_all) else Standardizer()
        pipeline = make_pipeline(scaler, SurrogateClassifier(alpha=1e-4))
        results = []
        for seed in range(N_SPLITS):
            X, X_test, y, y_test = train_test_split(X_all, y_all, random_state=seed)
            results.append(
                [
                    (upper, 1 - model.score(X_test, y_test))
                    for model, upper in certified_models(pipeline, X, y, seed)
                ]
            )
        print_means(f"{name} {X.shape[0]:,} x {X.shape[1]:,}", results)


class Column:
    """Predicts a column of X. Where y is 0, that column is its errors."""

    classes_ = np.array([0, 1])

    def __init__(self, index):
        self.index = index

    def predict(self, X):
        return X[:, self.index]


def segments_trial(random):
    rates, by = np.linspace(0.1, 0.4, 10), random.integers(10, size=3000)
    X, y = (random.random(3000) < rates[by])[:, None], np.zeros(3000)
    together = certify_segments(Column(0), X, y, by=by)
    apart = [certify(Column(0), X[by == k], y[by == k]) for k in range(10)]
    for name, bounds in [("certify_segments", together), ("ten certify calls", apart)]:
        fails = any(bounds[k].upper < rates[k] for k in range(10))
        yield f"{name}: some bound fails", fails


def comparison_trial(random):
    outcomes, y = [[1, 0], [0, 1], [1, 1], [0, 0]], np.zeros(1000)
    X = random.choice(outcomes, 1000, p=[0.02, 0.04, 0.08, 0.86])
    result = compare(Column(0), Column(1), X, y)
    yield "compare: finds 0.10 under 0.12", result.is_better
    yield "compare: the bound fails", result.upper < -0.02
    upper = certify(Column(0), X, y, delta=0.025).upper
    lower = 1 - certify(Column(1), 1 - X, y, delta=0.025).upper
    yield "two certificates: find it", upper < lower


def estimate_trial(random):
    problem, seed = gaussian_problem(), int(random.integers(2**31))
    X, y = problem.sample(1000, random_state=seed)
    logistic = SurrogateClassifier().fit(X, y)
    noise = random.integers(2, size=1000)
    for name, model, labels, risk in [
        ("logistic", logistic, y, problem.risk(logistic)),
        ("1-NN on noise", KNeighborsClassifier(1), noise, 0.5),
    ]:
        estimate = estimate_risk(model, X, labels, random_state=seed)
        yield f"estimate_risk, {name}: true error", risk
        yield f"estimate_risk, {name}: upper", estimate.upper
        yield f"estimate_risk, {name}: upper misses", estimate.upper < risk
        yield f"estimate_risk, {name}: lower misses", estimate.lower > risk


def statements_table():
    print(f"Means over {N_TRIALS:,} samples")
    for trial in (segments_trial, comparison_trial, estimate_trial):
        results = [dict(trial(np.random.default_rng(s))) for s in range(N_TRIALS)]
        for name in results[0]:
            print(f"{name:<45}{np.mean([r[name] for r in results]):.3f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, help="a folder of .npz data sets")
    parser.add_argument("--repeats", type=int, default=50, help="Gaussian samples")
    parser.add_argument("--table", choices=["gaussian", "real", "statements"])
    arguments = parser.parse_args()
    if arguments.data and not any(arguments.data.glob("*.npz")):
        parser.error(f"there is no .npz file in {arguments.data}")
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    tables = {
        "gaussian": lambda: gaussian_table(arguments.repeats),
        "real": lambda: real_table(arguments.data),
        "statements": statements_table,
    }
    for name in [arguments.table] if arguments.table else tables:
        tables[name]()
        print()


if __name__ == "__main__":
    main()
