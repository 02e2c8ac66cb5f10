"""Find a plug-in's code by reading its imports. Nothing here runs it.

Its code is its own file or package, and each module that it imports and that is not a library.
"""

import ast
import importlib.util
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec, PathFinder
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from edgebed_core.plugins.names import plugin_file

PACKAGES = ("edgebed", "edgebed_core", "edgebed_ue", "edgebed_node", "edgebed_channel", "edgebed_controller")
_IMPORTING = ("import_module", "__import__")
_COMPUTED = "?"  # a name that is known only when the code runs, so any file beside it may be meant


class Import(NamedTuple):
    module: str  # with its leading dots, if it is relative
    late: bool  # inside a function


def is_library(path: str | Path) -> bool:
    installed = {"site-packages", "dist-packages"} & set(Path(path).parts)
    return bool(installed) or Path(path).is_relative_to(sysconfig.get_path("stdlib"))


def is_reserved(module: str) -> bool:
    """No file of a user's takes the place of Python's modules or of edgebed's."""
    top = module.partition(".")[0]
    return top in sys.stdlib_module_names or top in PACKAGES or top == "__main__"


def _places(spec: ModuleSpec) -> list[Path]:
    """A package's folders, or a module's file."""
    return [Path(place) for place in spec.submodule_search_locations or [spec.origin or ""]]


@lru_cache
def _is_compiled(package: Path) -> bool:
    """A compiled module cannot be imported twice, so its package counts as a library wherever it is."""
    return any(path.name.endswith(tuple(EXTENSION_SUFFIXES)) for path in (package, *package.rglob("*.so")))


class Code:
    """`modules` has the file of each module that the plug-in may import. `entry` is the file that defines it."""

    def __init__(self, name: str, also: Mapping[str, Path] | None = None) -> None:
        """`name` is `file.py:Class` or `module:Class`. `also` has modules that it was seen to import."""
        source = name.rpartition(":")[0]
        self.modules: dict[str, Path] = {}
        self.late: set[str] = set()
        self.libraries: set[str] = set()
        self.package = self._own_package = ""
        self.folders: list[Path] = []  # searched before sys.path
        self.entry: Path | None = None
        if plugin_file(name):
            self.entry = Path(source).absolute()
            root = self.entry.parent
            while (root / "__init__.py").is_file() and root.name.isidentifier():
                root = root.parent
            self.folders = list(dict.fromkeys([self.entry.parent, root]))
            self.package = ".".join(self.entry.parent.relative_to(root).parts)
            self._follow(self.entry, self.package)
        else:
            self._own_package = source.partition(".")[0]
            self._add(source)
            self.entry = self.modules.get(source)
        for module, path in (also or {}).items():
            if path.is_file():
                self._add_file(module, path)

    def files(self) -> dict[str, Path]:
        """Each file by its place in a folder from which the plug-in would run just the same. The entry is first."""
        places = {}
        if self.entry and self.folders:
            places["/".join([*filter(None, self.package.split(".")), self.entry.name])] = self.entry
        for module, path in sorted(self.modules.items(), key=lambda item: (item[1] != self.entry, item[0])):
            place = module.replace(".", "/") + ("/__init__.py" if path.name == "__init__.py" else ".py")
            places[place] = path
        for package in PurePosixPath(next(iter(places))).parents[:-1] if self.folders else ():
            places[f"{package}/__init__.py"] = self.folders[-1] / package / "__init__.py"
        return places

    def search_path(self, top: str) -> list[str]:
        """As for a script, but a plug-in that is named after a library still imports that library."""
        folders = [str(folder) for folder in self.folders]
        return [*sys.path, *folders] if self.entry and top == self.entry.stem else [*folders, *sys.path]

    def is_own(self, spec: ModuleSpec) -> bool:
        """Whether a top-level module is part of the plug-in."""
        places = _places(spec)
        if is_library(places[0]) and spec.name != self._own_package:
            return False
        return not any(map(_is_compiled, places))

    def _add(self, module: str, late: bool = False) -> None:
        """Add the module and the packages above it. The last part of the name may be no module, but a name in one."""
        top, *rest = module.split(".")
        if not top.isidentifier() or is_reserved(top) or top in self.libraries:
            return
        spec = PathFinder.find_spec(top, self.search_path(top))
        with suppress(ImportError, ValueError):
            spec = spec or importlib.util.find_spec(top)  # an editable install may have a finder of its own
        if spec is None:
            return
        if not self.is_own(spec):
            self.libraries.add(top)
            return
        if late:
            self.late.add(top)
        for place in _places(spec):
            for depth in range(len(rest) + 1):
                stem = place.with_suffix("").joinpath(*rest[:depth])
                candidates = stem / "__init__.py", stem.with_name(f"{stem.name}.py")
                if path := next(filter(Path.is_file, candidates), None):
                    self._add_file(".".join([top, *rest[:depth]]), path.absolute())

    def _add_file(self, module: str, path: Path) -> None:
        if module not in self.modules:
            self.modules[module] = path
            self._follow(path, module if path.name == "__init__.py" else module.rpartition(".")[0])

    def _follow(self, path: Path, package: str) -> None:
        with suppress(OSError, SyntaxError, ValueError):  # loading it will say what is wrong
            for module, late in _imports(path.read_bytes()):
                if module == _COMPUTED:
                    for sibling in sorted(set(path.parent.glob("*.py")) - {self.entry}):
                        self._add(f"{package}.{sibling.stem}" if package else sibling.stem, late)
                with suppress(ImportError):
                    self._add(importlib.util.resolve_name(module, package), late)


@lru_cache(1024)
def _imports(source: bytes) -> list[Import]:
    return list(_imports_in(ast.parse(source), late=False))


def _imports_in(node: ast.AST, late: bool) -> Iterator[Import]:
    match node:
        case ast.Import(names=names):
            yield from (Import(alias.name, late) for alias in names)
        case ast.ImportFrom(module=module, names=names, level=level):
            above = "." * level + (f"{module}." if module else "")
            yield from (Import(above + alias.name, late) for alias in names)
        case ast.Call(func=function, args=[name, *_]) if ast.unparse(function).endswith(_IMPORTING):
            yield Import(str(name.value) if isinstance(name, ast.Constant) else _COMPUTED, late)
    for child in ast.iter_child_nodes(node):
        yield from _imports_in(child, late or isinstance(node, ast.FunctionDef | ast.Lambda))
