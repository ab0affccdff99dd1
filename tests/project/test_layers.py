"""Imports and cimports run only downwards, also inside functions, and never in a circle."""

import graphlib
import re

from support import ROOT

# From the top. Packages that share a line may not import each other.
LAYERS = [
    {"__init__"},
    {"plot", "sklearn", "river"},
    {"_estimators"},
    {"_interop", "_storage", "_inspect", "_tuning"},
    {"_state"},
    {"_model"},
    {"_input", "_config"},
    {"_errors", "_threads", "_types"},
    {"_core"},
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}
# Examples in docstrings start with >>>, and so do not match.
IMPORT = re.compile(r"^ *(?:from (\S+) c?import (\([^)]*\)|.*)|c?import (\S+))", re.MULTILINE)


def sources():
    """Each module's files, by its dotted name below fastgnb."""
    modules = {}
    for path in (package := ROOT / "python/fastgnb").rglob("*.py"):
        name = ".".join(path.relative_to(package).with_suffix("").parts)
        modules[name.removesuffix(".__init__")] = [path]
    for folder in ("runtime", "bindings"):
        for path in (root := ROOT / "gnb_core" / folder).rglob("*.p*"):
            name = path.relative_to(root).parts[0].partition(".")[0]
            modules.setdefault(f"_core.{name}", []).append(path)
    return modules


def imports_of(paths, modules):
    for path in paths:
        for package, names, plain in IMPORT.findall(path.read_text("utf-8")):
            assert not package.startswith("."), f"{path} has a relative import"
            for name in [plain] if plain else re.findall(r"\w+", names.partition("#")[0]):
                top, *parts = f"{package}.{name}".strip(".").split(".")
                if top == "fastgnb":
                    prefixes = (".".join(parts[:n]) for n in range(len(parts), 0, -1))
                    yield next((each for each in prefixes if each in modules), "__init__")


MODULES = sources()
GRAPH = {name: set(imports_of(paths, MODULES)) - {name} for name, paths in MODULES.items()}


def test_imports_run_downwards():
    assert "_core.state" in GRAPH["_state.state"]
    upwards = [
        (module, imported)
        for module in GRAPH
        for imported in GRAPH[module]
        if (own := module.split(".")[0]) != (other := imported.split(".")[0])
        and DEPTH[other] <= DEPTH[own]
    ]
    assert upwards == []


def test_no_circles():
    assert len(list(graphlib.TopologicalSorter(GRAPH).static_order())) == len(GRAPH)


def test_the_kernels_know_nothing_of_the_package():
    for path in [*(ROOT / "gnb_core/kernels").glob("*.p*"), *ROOT.glob("gnb_core/interface/*")]:
        assert not re.search(r"import.*fastgnb|from fastgnb", path.read_text("utf-8")), path


def test_the_wrapper_is_plain_python():
    assert [path for path in (ROOT / "python").rglob("*.p*x*") if path.is_file()] == []
