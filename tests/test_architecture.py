"""The direction of imports. Function-level, lazy and type-checking imports all count."""

import ast
import re
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/reference/architecture.md"
PACKAGE_BY_DIRECTORY = {"bttkm": "bttkm", "experiments": "bttkm.experiments"}

# A package or top-level module imports only from the layers before its own.
LAYERS = [
    {"typing", "errors", "atomic", "tuning"},
    {"text", "parameters", "resources", "scores", "serialization", "inference"},
    {"data", "features"},
    {"families", "evaluation"},
    {"members"},
    {"model"},
    {"ensemble", "explain", "storage"},
    {"als"},
    {"estimators"},
    {"plotting"},
    {"cli"},
    {"experiments"},
]


def find_modules():
    """Return the source path of each module, by its dotted name."""
    paths = {}
    for directory, package in PACKAGE_BY_DIRECTORY.items():
        for path in (ROOT / directory).rglob("*.py"):
            parts = path.relative_to(ROOT / directory).with_suffix("").parts
            paths[".".join([package, *parts]).removesuffix(".__init__")] = path
    return paths


def iter_imports(source, package, module_names):
    """Yield those of ``module_names`` that ``source``, a module of ``package``, imports."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in module_names)
        elif isinstance(node, ast.ImportFrom):
            parent = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                if f"{parent}.{alias.name}" in module_names:
                    yield f"{parent}.{alias.name}"
                elif parent in module_names:
                    yield parent


@pytest.fixture(scope="module")
def import_graph():
    paths = find_modules()
    graph = {}
    for name, path in paths.items():
        package = name if path.stem == "__init__" else name.rpartition(".")[0]
        graph[name] = set(iter_imports(path.read_text("utf-8"), package, paths))
    return graph


def get_component(module_name):
    """Return the package or top-level module of bttkm that contains ``module_name``."""
    return module_name.split(".")[1]


def test_import_scanner_finds_every_form():
    source = "import p.a\nlazy from p import b\ndef f():\n    from .c import g\n    import os"
    module_names = {"p", "p.a", "p.b", "p.c"}
    assert set(iter_imports(source, "p", module_names)) == {"p.a", "p.b", "p.c"}


def test_every_component_has_a_layer(import_graph):
    components = {get_component(name) for name in import_graph if name != "bttkm"}
    assert components == set().union(*LAYERS)


def test_components_import_only_lower_layers(import_graph):
    layer_indices = {name: index for index, layer in enumerate(LAYERS) for name in layer}
    violations = [
        f"{importer} imports {imported}"
        for importer in import_graph.keys() - {"bttkm"}
        for imported in import_graph[importer] - {"bttkm"}
        if get_component(importer) != get_component(imported)
        and layer_indices[get_component(imported)] >= layer_indices[get_component(importer)]
    ]
    assert violations == []


def test_modules_have_no_import_cycle(import_graph):
    """`TopologicalSorter` raises a `graphlib.CycleError` that lists the modules of a cycle."""
    assert set(TopologicalSorter(import_graph).static_order()) == set(import_graph)


def test_architecture_page_lists_layers_in_order():
    section = PAGE.read_text("utf-8").split("## Import order")[1].split("##")[0]
    layers = [set(re.findall(r"`(\w+)`", line)) for line in section.splitlines()]
    assert [layer for layer in layers if layer] == LAYERS


def test_architecture_page_names_existing_paths():
    paths = re.findall(r"`((?:\w+/)+(?:[a-z_]+\.py)?)`", PAGE.read_text("utf-8"))
    assert len(paths) > 20
    roots = [ROOT, ROOT / "bttkm"]
    assert [path for path in paths if not any((root / path).exists() for root in roots)] == []
