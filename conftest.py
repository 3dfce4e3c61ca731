"""The environment of every test and doctest. It must be set before NumPy loads."""

import os

# Test processes and Dask workers already fill the cores, and inherit these.
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(name, "1")
os.environ["MPLBACKEND"] = "agg"


def pytest_itemcollected(item):
    # This page loads skops, SHAP and onnxruntime, which takes several seconds.
    if item.path.name == "shipping.rst":
        item.add_marker("slow")
