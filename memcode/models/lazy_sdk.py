"""Importing the Anthropic SDK without the thousands of types that memcode never uses.

A plain import takes about four times as long and three times the memory. None of the SDK's
modules is changed. Two things differ, both tied to its pinned version:

- The `__init__` files that only re-export are not run. A name is imported when it is asked for.
- Its tracing code, which is switched off, is handed blank classes for the types that it names.
"""

import importlib
import importlib.util
import re
import sys
from functools import cache
from pathlib import Path
from types import GenericAlias, ModuleType

_IMPORT = re.compile(r"^from (\.[\w.]+) import (\([^)]*\)|.*)", re.M)
_REEXPORTING = (
    "anthropic",
    "anthropic.types",
    "anthropic.types.shared",
    "anthropic.types.organization",
    "anthropic.types.beta",
    "anthropic.types.beta.organization",
    "anthropic.types.beta.sessions",
    "anthropic.types.beta.environments",
    "anthropic.lib.credentials",
)
_NAMED_BY_TRACING = (
    "anthropic.types",
    "anthropic.types.message_create_params",
    "anthropic.types.beta",
    "anthropic.types.beta.message_create_params",
    "anthropic.types.beta.parsed_beta_message",
    "anthropic.types.beta.sessions",
    "anthropic.types.beta.environments",
)


class _Blanks(ModuleType):
    def __getattr__(self, name: str) -> type:
        if name.startswith("_"):
            raise AttributeError(name)
        return type(name, (), {"__class_getitem__": classmethod(GenericAlias)})


def load() -> None:
    if "anthropic" in sys.modules:
        return
    _defer(_REEXPORTING[0])
    sys.modules.update({name: _Blanks(name) for name in _NAMED_BY_TRACING})
    importlib.import_module("anthropic.lib._tracing")
    for name in _NAMED_BY_TRACING:
        del sys.modules[name]
    for name in _REEXPORTING[1:]:
        _defer(name)


def _defer(package: str) -> None:
    spec = importlib.util.find_spec(package)
    assert spec and spec.origin
    file = Path(spec.origin)
    module = sys.modules[package] = importlib.util.module_from_spec(spec)

    def find(name: str) -> object:
        if source := _sources(file).get(name):
            return getattr(importlib.import_module(source, package), name)
        raise AttributeError(name)

    vars(module)["__getattr__"] = find


@cache
def _sources(file: Path) -> dict[str, str]:
    imports = _IMPORT.findall(file.read_text("utf-8"))
    return {name: source for source, names in imports for name in re.findall(r"\w+", names)}
