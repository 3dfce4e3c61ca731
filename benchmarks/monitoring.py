"""The monitors' false alarms, delays and speed, beside MAPIE's RiskMonitoring.

    python -m benchmarks.monitoring [alarms] [delays] [speed]

Both risk monitors get the limit 0.10 and a 5% chance of a false alarm. A delay is the
median over streams; one that rang before the change is left out.
"""

import argparse

import numpy as np
from mapie.exchangeability_testing import RiskMonitoring

from benchmarks.timing import timed
from sklearn_risk.monitoring import DriftMonitor, RiskMonitor

LIMIT, DELTA = 0.1, 0.05
N_REFERENCE = 1000


def errors(seed, n_good, risk=LIMIT, n_bad=0):
    risks = np.repeat([LIMIT, risk], [n_good, n_bad])
    return (np.random.default_rng(seed).random(len(risks)) < risks).astype(int)


def ours(losses):
    monitor = RiskMonitor(LIMIT, delta=DELTA)
    return monitor.update(losses, np.zeros_like(losses)).alarm_at_


def mapie(losses):
    # It spends half of test_level on the threshold, even on one that is given.
    monitor = RiskMonitoring("accuracy", 2 * DELTA, threshold=LIMIT, warn=False)
    monitor.update(losses, np.zeros_like(losses))
    rows = np.flatnonzero(monitor.online_risk_lower_bound_sequence_history > LIMIT)
    return rows[0] + 1 if len(rows) else None


def drift(seed, n_good, shift=0.0, n_bad=0, decimals=12):
    means = np.repeat([0, shift], [N_REFERENCE + n_good, n_bad])
    scores = np.random.default_rng(seed).normal(means).round(decimals)
    monitor = DriftMonitor(scores[:N_REFERENCE], delta=DELTA, random_state=seed)
    return monitor.update(scores[N_REFERENCE:]).alarm_at_


def delay(alarms, n_good):
    delays = np.array([row or np.inf for row in alarms]) - n_good
    return f"{np.median(delays[delays > 0]):,.0f}"


def alarms(n_streams=200, n_rows=100_000):
    print(f"False alarms in {n_streams} streams of {n_rows:,} rows")
    for name, ring in {
        "RiskMonitor, risk on the limit": lambda seed: ours(errors(seed, n_rows)),
        "DriftMonitor": lambda seed: drift(seed, n_rows),
        "DriftMonitor, whole numbers": lambda seed: drift(seed, n_rows, decimals=0),
    }.items():
        print(f"  {name}: {sum(ring(seed) is not None for seed in range(n_streams))}")


def delays(n_streams=200, n_shared=9):
    print(f"Delay in rows: ours on {n_streams} streams; both on the first {n_shared}")
    for risk, n_good in [(0.15, 0), (0.15, 20_000), (0.2, 20_000)]:
        streams = [errors(seed, n_good, risk, 7000) for seed in range(n_streams)]
        rows = [ours(losses) for losses in streams]
        print(
            f"  to {risk} after {n_good:,} good rows: {delay(rows, n_good)}; "
            f"ours {delay(rows[:n_shared], n_good)}, "
            f"MAPIE {delay(map(mapie, streams[:n_shared]), n_good)}",
            flush=True,
        )
    for n_good in [0, 20_000]:
        rows = [drift(seed, n_good, 0.5, 2000) for seed in range(n_streams)]
        print(f"  scores up by 0.5 sd after {n_good:,} rows: {delay(rows, n_good)}")


def speed():
    print("Seconds, with no alarm to cut the work short")
    for n_rows in [10_000, 250_000, 1_000_000, 4_000_000]:
        rng = np.random.default_rng(0)
        losses, scores = (rng.random(n_rows) < LIMIT / 2) * 1, rng.normal(size=n_rows)
        monitor = DriftMonitor(rng.normal(size=N_REFERENCE), delta=1e-9, random_state=0)
        jobs = {"RiskMonitor": (ours, losses), "DriftMonitor": (monitor.update, scores)}
        if n_rows == 10_000:
            jobs["MAPIE"] = (mapie, losses)
        times = [
            f"{name} {timed(lambda run=run, rows=rows: run(rows))[0]:.3g}"
            for name, (run, rows) in jobs.items()
        ]
        print(f"  {n_rows:,} rows: {', '.join(times)}")


if __name__ == "__main__":
    parts = {"alarms": alarms, "delays": delays, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    for name in parser.parse_args().parts:
        if name not in parts:
            parser.error(f"choose among {', '.join(parts)}")
        parts[name]()
