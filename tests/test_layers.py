"""Imports go one way, down the tables in docs/architecture.md, and folders stay small."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "src/adl"
FILES = [path for kind in ("py", "pyx", "pxd", "h") for path in PACKAGE.glob(f"**/*.{kind}")]
MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in FILES
    if path.suffix != ".h"
}


def imported_by(module):
    """Without the package itself, which only names its modules."""
    text = MODULES[module].read_text(encoding="utf-8")
    if MODULES[module].suffix != ".py":
        return set(re.findall(r"^(?:from|cimport) (adl[\w.]+)", text, re.MULTILINE))
    names = {
        inner if (inner := f"{node.module}.{alias.name}") in MODULES else node.module
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    }
    return names & MODULES.keys() - {"adl"}


GRAPH = {module: imported_by(module) for module in MODULES.keys() - {"adl"}}


@pytest.mark.parametrize("package", ["adl", "adl._core"])
def test_no_import_leads_up_the_table(package):
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    table = page.partition(f"| In `src/{package.replace('.', '/')}` |")[2].partition("\n\n")[0]
    rows = re.findall(r"^\| (`.*?) \|", table, re.MULTILINE)
    depths = {name: i for i, row in enumerate(rows) for name in re.findall(r"`(\w+)", row)}

    def depth(module):
        return depths[module.removeprefix(f"{package}.").partition(".")[0]]

    inside = {module for module in GRAPH if module.startswith(f"{package}.")}
    assert [(a, b) for a in inside for b in GRAPH[a] & inside if depth(b) < depth(a)] == []


def test_no_import_leads_in_a_circle():
    TopologicalSorter(GRAPH).prepare()


def test_folders_are_small():
    folders = [path.parent for path in FILES]
    assert [folder for folder in set(folders) if folders.count(folder) > 15] == []
    assert len(list(PACKAGE.glob("_[a-z]*.py"))) <= 3
