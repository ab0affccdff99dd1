"""Imports and cimports run only downwards, also inside functions, and never in a circle."""

import graphlib
import re

import pytest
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
    for path in [*(ROOT / "gnb_core/kernels").rglob("*.p*"), *ROOT.glob("gnb_core/interface/*")]:
        assert not re.search(r"import.*fastgnb|from fastgnb", path.read_text("utf-8")), path


def test_the_wrapper_is_plain_python():
    assert [path for path in (ROOT / "python").rglob("*.p*x*") if path.is_file()] == []


# The kernels are one module of included files. Each lists the others that it uses.
CORE = ROOT / "gnb_core"
INCLUDED = re.findall(r'^include "(.*)"', (CORE / "kernels/kernels.pyx").read_text("utf-8"), re.M)
KERNEL_FILES = {
    path.name: path
    for path in [
        *(CORE / f"interface/{name}.pxd" for name in ("tables", "learning", "scoring")),
        *(CORE / "kernels" / name for name in INCLUDED),
    ]
}
NOT_CODE = re.compile(r'(?s:""".*?""")|#.*')


def definitions(code):
    """A file's types and constants; and its functions, each with an opening parenthesis."""
    yield from re.findall(r"^(?:cdef (?:struct|enum)|ctypedef fused) (\w+):", code, re.M)
    yield from re.findall(r"^ *ctypedef (?:\w+ |.*?\(\*)(\w+)(?:$|\))", code, re.M)
    yield from re.findall(r"^cdef \S+ (\w+) =", code, re.M)
    yield from re.findall(r"^cdef [^(=\n]* (\w+\()", code, re.M)
    for kind, block in re.findall(r"^cdef (enum|extern).*:\n((?:(?: .*)?\n)*)", code, re.M):
        yield from re.findall(r"(?:^ +|, )([A-Z][A-Z\d_]+)\b", block, re.M)
        yield from re.findall(r"\w+\(", block) if kind == "extern" else ()


def files_used():
    """For each included file, the other files whose names it uses."""
    code = {name: NOT_CODE.sub("", path.read_text("utf-8")) for name, path in KERNEL_FILES.items()}
    home = {word: name for name in code for word in definitions(code[name])}
    used = {}
    for name in (name for name in code if name.endswith(".pxi")):
        words = set(re.findall(r"(?<![.\w])\w+\(?", code[name]))
        words |= {word.rstrip("(") for word in words}
        used[name] = {home[word] for word in words & home.keys()} - {name}
    return used


USED = files_used()


def test_every_kernel_file_is_included():
    assert sorted(USED) == sorted(path.name for path in (CORE / "kernels").rglob("*.pxi"))


@pytest.mark.parametrize("name", USED)
def test_a_kernel_file_says_what_it_uses(name):
    (listed,) = re.findall(
        r"^# Uses: (.*(?:\n#   .*)*)", KERNEL_FILES[name].read_text("utf-8"), re.M
    )
    assert set(re.findall(r"\w+\.px[id]", listed)) == USED[name]


@pytest.mark.parametrize("name", USED)
def test_a_kernel_file_uses_only_earlier_ones_of_its_own_side(name):
    order, folder = list(KERNEL_FILES), KERNEL_FILES[name].parent.name
    interface = {"common": None, "learning": "learning.pxd", "predicting": "scoring.pxd"}[folder]
    for other in USED[name] - {"tables.pxd", interface}:
        assert order.index(other) < order.index(name)
        assert KERNEL_FILES[other].parent.name in ("common", folder)
