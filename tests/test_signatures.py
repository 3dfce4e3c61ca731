"""The public signatures are a promise, recorded in signatures.txt.

After adding to them, run ``python -m tests.test_signatures`` to record the addition.
released_signatures.txt holds the released ones, and is never written again.
"""

import ast
import inspect
from pathlib import Path

import pytest

from tests.public import PUBLIC

RECORD = Path(__file__).with_name("signatures.txt")
RELEASED = Path(__file__).with_name("released_signatures.txt")


def signature(function):
    """Return the names, kinds and defaults of the parameters."""
    full = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in full.parameters.values()]
    return str(inspect.Signature(bare))


def own_members(cls):
    """Return the public names that this package, not scikit-learn, gives a class."""
    return {
        name
        for base in cls.__mro__
        if base.__module__.startswith("sklearn_risk.")
        for name in vars(base)
        if not name.startswith("_") and not name.endswith("_request")
    }


def interface():
    for name, public in PUBLIC.items():
        yield name + signature(public)
        for attribute in sorted(own_members(public) if inspect.isclass(public) else []):
            member = getattr(public, attribute)
            yield f"{name}.{attribute}{signature(member) if callable(member) else ''}"


def test_signatures_are_as_recorded():
    assert list(interface()) == RECORD.read_text(encoding="utf-8").splitlines()


def parse(line):
    """Return the name in a line of a record, and its parameters; None if it has none.

    They are those that a call can give by position, as text, and the defaults of
    those that it must name.
    """
    name, bracket, rest = line.partition("(")
    if not bracket:
        return name, None
    arguments = ast.parse(f"def f({rest}: ...").body[0].args
    named = {
        argument.arg: default and ast.unparse(default)
        for argument, default in zip(
            arguments.kwonlyargs, arguments.kw_defaults, strict=True
        )
    }
    arguments.kwonlyargs, arguments.kw_defaults = [], []
    return name, (ast.unparse(arguments), named)


def broken(released, today):
    """Return the released names whose callers would now fail, or get something else."""
    current = dict(map(parse, today))

    def is_kept(name, old):
        new = current.get(name)
        if old is None or new is None:
            return name in current and old == new
        added = new[1].keys() - old[1].keys()
        return (
            old[0] == new[0]
            and old[1].items() <= new[1].items()
            and all(new[1][parameter] is not None for parameter in added)
        )

    return [name for name, old in map(parse, released) if not is_kept(name, old)]


def test_every_released_call_still_works():
    released = RELEASED.read_text(encoding="utf-8").splitlines()
    assert len(released) == 304
    assert not broken(released, interface())


@pytest.mark.parametrize(
    ("today", "is_compatible"),
    [
        ("f(a, b=1, *, c=2, **rest)", True),
        ("f(a, b=1, *, new=None, c=2, **rest)", True),
        ("f(a, b=1, *, c=2, new, **rest)", False),
        ("f(a, b=1, new=None, *, c=2, **rest)", False),
        ("f(a, *, b=1, c=2, **rest)", False),
        ("f(b, a=1, *, c=2, **rest)", False),
        ("f(a, b=0, *, c=2, **rest)", False),
        ("f(a, b=1, *, c=3, **rest)", False),
        ("f(a, b=1, **rest)", False),
        ("f(a, b=1, *, c=2)", False),
        ("f", False),
        ("g(a, b=1, *, c=2, **rest)", False),
    ],
)
def test_what_counts_as_a_break(today, is_compatible):
    found = broken(["f(a, b=1, *, c=2, **rest)"], [today])
    assert found == ([] if is_compatible else ["f"])


if __name__ == "__main__":
    RECORD.write_text("\n".join(interface()) + "\n", encoding="utf-8")
