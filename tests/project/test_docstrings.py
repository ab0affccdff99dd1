"""Every public name is documented, and the examples in the docstrings run."""

import doctest
import inspect
from importlib import import_module, util

import pytest

import fastgnb


def is_ours(method):
    return inspect.isroutine(method) and (
        getattr(method, "__module__", None) or "fastgnb"
    ).startswith("fastgnb")


def public_objects():
    extras = [
        import_module(f"fastgnb.{name}") for name in ("sklearn", "river") if util.find_spec(name)
    ]
    for module in (fastgnb, fastgnb.plot, *extras):
        for key in module.__all__:
            name, member = f"{module.__name__}.{key}", getattr(module, key)
            if not inspect.ismodule(member):
                yield name, member
            if inspect.isclass(member):
                for key, value in inspect.getmembers(member):
                    if not key.startswith("_") and hasattr(member, key) and is_ours(value):
                        yield f"{name}.{key}", value


OBJECTS = dict(public_objects())


@pytest.mark.parametrize("name", OBJECTS)
def test_docstring(name, tmp_path, monkeypatch):
    member = OBJECTS[name]
    text = inspect.getdoc(member)
    assert "\n---" in text, "no numpydoc section"
    if inspect.isfunction(member):
        signature = inspect.signature(member)
        assert all(each in text for each in signature.parameters.keys() - {"self"})
        assert signature.return_annotation == "None" or "\nReturns\n" in text
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    examples = doctest.DocTestParser().get_doctest(text, {}, name, name, 0)
    assert doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(examples).failed == 0
