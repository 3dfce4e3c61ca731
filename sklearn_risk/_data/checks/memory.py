"""Refusal of work whose arrays cannot fit in this machine's memory."""

import os
from pathlib import Path

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_ALWAYS_FITS = 2**28


def memory_limit() -> float:
    """Return the bytes of memory this process may use; infinite where unknown."""
    try:
        limit = float(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    except (AttributeError, ValueError, OSError):
        return float("inf")
    try:
        return min(limit, float(_CONTAINER_LIMIT.read_text()))
    except (OSError, ValueError):
        return limit


def check_memory(n_floats: float, what: str, remedy: str) -> None:
    """Raise before `what` allocates more float64 values than memory can hold."""
    needed = 8.0 * n_floats
    if needed > _ALWAYS_FITS and needed > (limit := memory_limit()):
        raise ValueError(
            f"{what} needs about {needed / 2**30:,.0f} GiB of working memory, and "
            f"this machine has {limit / 2**30:,.0f} GiB. {remedy}"
        )
