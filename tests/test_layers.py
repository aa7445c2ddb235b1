"""Imports go one way, down the table in docs/architecture.md."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "src"
MODULES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in SOURCE.glob("adl/**/*.py")
}


def imported_by(module):
    """Without the package itself, which only names its modules."""
    nodes = ast.walk(ast.parse(MODULES[module].read_text(encoding="utf-8")))
    names = {
        inner if (inner := f"{node.module}.{alias.name}") in MODULES else node.module
        for node in nodes
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    }
    return names & MODULES.keys() - {"adl"}


def test_no_import_leads_up_the_table_or_in_a_circle():
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8").partition("\n## ")[0]
    rows = re.findall(r"^\| (`.*?) \|", page, re.MULTILINE)
    depths = {name: i for i, row in enumerate(rows) for name in re.findall(r"`([\w*]+)", row)}

    def depth(module):
        part = module.split(".")[1]
        return depths["_*" if part.startswith("_") and part not in depths else part]

    graph = {module: imported_by(module) for module in MODULES.keys() - {"adl"}}
    assert [(a, b) for a in graph for b in graph[a] if depth(b) < depth(a)] == []
    TopologicalSorter(graph).prepare()  # raises on a cycle
