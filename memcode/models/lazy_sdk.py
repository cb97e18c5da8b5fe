"""Importing the Anthropic SDK without the thousands of names that its packages re-export.

That saves about a second and 25 MiB. Each re-export is imported when it is first asked for.
No module of the SDK is changed: only the `__init__` files listed here are not run.
"""

import importlib
import importlib.util
import re
import sys
from functools import cache
from pathlib import Path

_IMPORT = re.compile(r"^from (\.[\w.]+) import (\([^)]*\)|.*)", re.M)


def defer_reexports() -> None:
    if "anthropic" in sys.modules:
        return
    root = _defer("anthropic")
    for name in (
        "types",
        "types.shared",
        "types.organization",
        "types.beta",
        "types.beta.organization",
        "types.beta.sessions",
        "types.beta.environments",
        "lib.credentials",
    ):
        if (root / name.replace(".", "/")).is_dir():
            _defer(f"anthropic.{name}")


def _defer(package: str) -> Path:
    spec = importlib.util.find_spec(package)
    assert spec and spec.origin
    file = Path(spec.origin)
    module = sys.modules[package] = importlib.util.module_from_spec(spec)

    def find(name: str) -> object:
        if source := _sources(file).get(name):
            return getattr(importlib.import_module(source, package), name)
        raise AttributeError(name)

    vars(module)["__getattr__"] = find
    return file.parent


@cache
def _sources(file: Path) -> dict[str, str]:
    imports = _IMPORT.findall(file.read_text("utf-8"))
    return {name: source for source, names in imports for name in re.findall(r"\w+", names)}
