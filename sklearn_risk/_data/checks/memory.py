"""Refusal of work whose arrays cannot fit in this machine's memory."""

import psutil

_ALWAYS_FITS = 2**28


def memory_limit() -> float:
    """Return the bytes of this machine's memory. A container's limit is not seen."""
    return float(psutil.virtual_memory().total)


def check_memory(n_floats: float, what: str, remedy: str) -> None:
    """Raise before `what` allocates more float64 values than memory can hold."""
    needed = 8.0 * n_floats
    if needed > _ALWAYS_FITS and needed > (limit := memory_limit()):
        raise ValueError(
            f"{what} needs about {needed / 2**30:,.0f} GiB of working memory, and "
            f"this machine has {limit / 2**30:,.0f} GiB. {remedy}"
        )
