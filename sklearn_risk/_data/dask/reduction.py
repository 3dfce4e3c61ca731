"""One summary of many delayed blocks, merged in a tree on Dask's workers."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, TypeVar

Summary = TypeVar("Summary")
# How many summaries one task merges, and so holds in memory at once.
_FAN_IN = 8


def reduce_blocks(
    blocks: Sequence[Any],
    summarize: Callable[[Any], Summary],
    merge: Callable[[Summary, Summary], Summary],
    finish: Callable[[Summary], Summary] | None = None,
) -> Summary:
    """Summarise each delayed block, merge in a fixed order, and `finish` the result.

    All three run on the workers; only the result reaches the client.
    """
    from dask import delayed

    # Without partial, Dask would search the callables for collections.
    first, combine = delayed(partial(summarize)), delayed(partial(_fold, merge))
    level = [first(block) for block in blocks]
    while len(level) > 1:
        starts = range(0, len(level), _FAN_IN)
        level = [combine(*level[start : start + _FAN_IN]) for start in starts]
    result = level[0] if finish is None else delayed(partial(finish))(level[0])
    return result.compute()


def _fold(merge: Callable[[Summary, Summary], Summary], *parts: Summary) -> Summary:
    return reduce(merge, parts)
