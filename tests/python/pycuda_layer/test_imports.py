"""The modules of pycuda import each other in one direction only."""

import ast
import graphlib
import importlib.util
from pathlib import Path

import pycuda


def test_no_module_needs_itself():
    root = Path(pycuda.__file__).parent
    files = {
        ".".join(file.relative_to(root.parent).with_suffix("").parts): file
        for file in root.rglob("*.py")
    }
    needs = {module: set() for module in files}
    for module, file in files.items():
        # The walk also finds imports in functions and under TYPE_CHECKING.
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                needs[module] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                written = "." * node.level + (node.module or "")
                source = importlib.util.resolve_name(written, module.rpartition(".")[0])
                needs[module] |= {source, *(f"{source}.{alias.name}" for alias in node.names)}
    order = list(graphlib.TopologicalSorter(needs).static_order())  # It raises for a circle.
    assert order.index("pycuda._arrays.totals") < order.index("pycuda._arrays.array")
