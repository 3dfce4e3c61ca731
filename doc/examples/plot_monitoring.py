"""
From a certificate to an alarm, and back
========================================

A fraud screen is certified to flag at most 5% of honest payments. Then honest customers
change their habits. Two monitors notice, and a retrained rule restores the guarantee.
"""

# %%
# Certify a rule
# --------------
import matplotlib.pyplot as plt
from sklearn.base import clone

from sklearn_risk import NeymanPearsonClassifier
from sklearn_risk.bounds import compare
from sklearn_risk.distributions import GaussianClasses
from sklearn_risk.monitoring import DriftMonitor, RiskMonitor
from sklearn_risk.plot import MonitorDisplay

before = GaussianClasses([[0, 0], [2, 1.5]], 1.0, priors=[0.8, 0.2])
after = GaussianClasses([[0, 0.6], [2, 1.5]], 1.0, priors=[0.8, 0.2])

rule = NeymanPearsonClassifier(max_fpr=0.05, random_state=0)
print(rule.fit(*before.sample(10_000, random_state=0)).certificate_)

# %%
# Watch it
# --------
# A thousand payments arrive each day, and the habits change after day 20. The drift
# monitor sees only the scores. The risk monitor needs the labels too.
X_reference, _ = before.sample(2000, random_state=1)
drift = DriftMonitor(rule.decision_function(X_reference), random_state=0)
monitor = RiskMonitor.from_rule(rule)
for day in range(1, 26):
    X, y = (before if day <= 20 else after).sample(1000, random_state=100 + day)
    drift.update(rule.decision_function(X))
    monitor.update(y, rule.predict(X))
print(drift, monitor, sep="\n\n")

# %%
# The alarm rings while the mean over all days is still under the limit.
MonitorDisplay.from_monitor(monitor)
plt.show()

# %%
# Retrain, and compare
# --------------------
# The new rule learns from payments made after the change, and is compared with the old
# one on yet others. It flags fewer honest payments, at the price of some recall.
retrained = clone(rule).fit(*after.sample(10_000, random_state=2))
X_test, y_test = after.sample(5000, random_state=3)
print(compare(retrained, rule, X_test, y_test, risk="fpr"))
for name, model in [("old", rule), ("new", retrained)]:
    print(f"Recall of the {name} rule: {model.score(X_test, y_test):.0%}")

# %%
# A new rule gets a new monitor. Some stretches pass the limit by chance, and it rightly
# stays quiet.
monitor = RiskMonitor.from_rule(retrained)
X, y = after.sample(20_000, random_state=4)
MonitorDisplay.from_monitor(monitor.update(y, retrained.predict(X)))
plt.show()
