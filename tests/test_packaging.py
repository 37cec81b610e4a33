import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

from tests.helpers import ROOT

SOURCES = list((ROOT / "src").rglob("*.py"))


def test_every_package_that_is_imported_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [line for name, lines in project["optional-dependencies"].items() if name != "dev" for line in lines]
    declared = {re.match(r"[\w-]+", line)[0] for line in project["dependencies"] + extras}
    nodes = [node for path in SOURCES for node in ast.walk(ast.parse(path.read_text()))]
    modules = [n.module for n in nodes if isinstance(n, ast.ImportFrom)] + [
        a.name for n in nodes if isinstance(n, ast.Import) for a in n.names
    ]
    outside = {module.partition(".")[0] for module in modules} - sys.stdlib_module_names - {"spatioroute"}
    providers = packages_distributions()
    assert not [m for m in outside if not declared & {name.lower().replace("_", "-") for name in providers.get(m, [m])}]
