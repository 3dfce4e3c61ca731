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
    } - {"set_callbacks"}  # scikit-learn's, from 1.9 on


def interface():
    for name, public in PUBLIC.items():
        yield name + signature(public)
        for attribute in sorted(own_members(public) if inspect.isclass(public) else []):
            member = getattr(public, attribute)
            yield f"{name}.{attribute}{signature(member) if callable(member) else ''}"


def test_signatures_are_as_recorded():
    assert list(interface()) == RECORD.read_text(encoding="utf-8").splitlines()


def parse(line):
    """Return the name in a line of a record, and its parameters if it is callable."""
    name, bracket, rest = line.partition("(")
    return name, ast.parse(f"def f({rest}: ...").body[0].args if bracket else None


def defaults(arguments):
    """Return each parameter's default as text, or None if a call must give it."""
    names = [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs]
    values = [*arguments.defaults, *arguments.kw_defaults]
    values = [None] * (len(names) - len(values)) + values
    return {n.arg: v and ast.unparse(v) for n, v in zip(names, values, strict=True)}


def is_compatible(old, new):
    if old is None or new is None:
        return old is new
    before, after = defaults(old), defaults(new)
    return (
        [a.arg for a in old.args] == [a.arg for a in new.args]
        and len(old.posonlyargs) == len(new.posonlyargs)
        and bool(old.vararg) <= bool(new.vararg)
        and bool(old.kwarg) <= bool(new.kwarg)
        and all(n in after and v in (None, after[n]) for n, v in before.items())
        and all(after[name] is not None for name in after.keys() - before.keys())
    )


def broken(released, today):
    """Return the released names whose callers would now fail, or get something else."""
    current = dict(map(parse, today))
    return [
        name
        for name, old in map(parse, released)
        if name not in current or not is_compatible(old, current[name])
    ]


def test_every_released_call_still_works():
    released = RELEASED.read_text(encoding="utf-8").splitlines()
    assert len(released) == 304
    assert not broken(released, interface())


@pytest.mark.parametrize(
    ("today", "is_kept"),
    [
        ("f(a, b=1, *, c=2, **rest)", True),
        ("f(a, b=1, *, new=None, c=2, **rest)", True),
        ("f(a=0, b=1, *, c=2, **more)", True),
        ("f(a, b, *, c=2, **rest)", False),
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
def test_what_counts_as_a_break(today, is_kept):
    found = broken(["f(a, b=1, *, c=2, **rest)"], [today])
    assert found == ([] if is_kept else ["f"])


if __name__ == "__main__":
    RECORD.write_text("\n".join(interface()) + "\n", encoding="utf-8")
