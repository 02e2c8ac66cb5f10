"""Import a plug-in afresh for each run, so that no state carries over and every edit is seen."""

import importlib
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from operator import attrgetter
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from edgebed_core.errors import BadInput, describe
from edgebed_core.plugins.names import plugin_file, spelled_out
from edgebed_core.plugins.sources import Code, is_reserved


class _FromSource(SourceFileLoader):
    """Cached bytecode misses an edit that keeps the file's size and second."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


class _Imports:
    """The plug-ins of one run. While it has any, it is on `sys.meta_path` to find the files beside them."""

    def __init__(self) -> None:
        self.runs = 0  # that are going on
        self.seen: dict[str, dict[str, Path]] = {}  # what each plug-in imported when it was last loaded
        self._plugins: dict[str, tuple[Code, ModuleType | None]] = {}  # by file or module, the latest last
        self._ours: dict[str, Path | None] = {}
        self._hidden: dict[str, ModuleType] = {}  # the caller's own imports of the same names
        self._path: list[str] = []

    def load(self, name: str) -> ModuleType:
        from edgebed_core.generators import OwnGenerators, callers_generators_kept

        source = name.rpartition(":")[0]
        if source in self._plugins and not self.runs:  # as at an environment's reset
            self.forget()
        if source in self._plugins and (module := self._plugins[source][1]):
            return module
        if self not in sys.meta_path:
            sys.meta_path.insert(sys.meta_path.index(PathFinder), self)
            self._path = sys.path.copy()
        importlib.invalidate_caches()
        code = Code(name)
        self._make_room(source, code)
        self._plugins[source] = code, None
        before = set(self._ours)
        # Seeding or drawing at the top of a file must neither reach the caller nor depend on the engine.
        with callers_generators_kept(), OwnGenerators(0):
            module = self._import_file(code) if plugin_file(name) else importlib.import_module(source)
        self._plugins[source] = code, module
        # Only now are computed imports known, and those from folders that it has put on sys.path.
        computed = {each: path for each, path in self._ours.items() if path and each not in before}
        self.seen[source] = Code(name, computed).modules
        return module

    def _make_room(self, source: str, code: Code) -> None:
        """Put aside the modules that have the names of this plug-in's, unless this run took them from its files."""
        tops = {module.partition(".")[0] for module, path in code.modules.items() if self._ours.get(module) != path}
        for other, (earlier, _) in self._plugins.items():
            differing = {name for name, path in earlier.modules.items() if code.modules.get(name, path) != path}
            if clash := {name.partition(".")[0] for name in differing} & earlier.late:
                raise BadInput(
                    f"{other} imports its own {min(clash)} inside a function, and {source} has another of that name; "
                    "import it at the top of the file, or rename one"
                )
        for module in [module for module in sys.modules if module.partition(".")[0] in tops]:
            displaced = sys.modules.pop(module)
            if module not in self._ours:
                self._hidden[module] = displaced
            self._ours[module] = None

    def _import_file(self, code: Code) -> ModuleType:
        assert code.entry
        module = ModuleType(f"edgebed_plugin_{zlib.crc32(bytes(code.entry)):08x}")
        module.__file__, module.__package__ = str(code.entry), code.package
        sys.modules[module.__name__], self._ours[module.__name__] = module, None
        exec(compile(code.entry.read_bytes(), code.entry, "exec", dont_inherit=True), module.__dict__)
        return module

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        top = name.partition(".")[0]
        if is_reserved(top) or (path and top not in self._ours):
            return None
        for code, _ in reversed(self._plugins.values()):
            spec = PathFinder.find_spec(name, path or code.search_path(top))
            if spec and (path or code.is_own(spec)):
                self._ours[name] = None
                if spec.origin and spec.origin.endswith(".py"):
                    spec.loader, self._ours[name] = _FromSource(name, spec.origin), Path(spec.origin).absolute()
                return spec
        return None

    def forget(self) -> None:
        for module in self._ours:
            sys.modules.pop(module, None)
        sys.modules.update(self._hidden)
        self._plugins, self._ours, self._hidden = {}, {}, {}
        if self in sys.meta_path:
            sys.meta_path.remove(self)
            sys.path[:] = self._path


_imports = _Imports()


def load_plugin(name: str, kind: str) -> Any:
    """Import the plug-in: once in a run, and afresh each time outside one. This runs the user's code."""
    full_name = spelled_out(name, kind)
    try:
        module = _imports.load(full_name)
    except BadInput:
        raise
    except Exception as error:
        raise BadInput(f"cannot load {name}: {describe(error)}") from error
    wanted = full_name.rpartition(":")[2]
    try:
        return attrgetter(wanted)(module)
    except AttributeError:
        classes = [key for key, value in vars(module).items() if isinstance(value, type)]
        found = f"its classes are {', '.join(classes)}" if classes else "it has no classes"
        raise BadInput(f"cannot load {name}: it has no {wanted}; {found}") from None


@contextmanager
def fresh_plugins() -> Iterator[None]:
    """One run. Its plug-ins start from their source, and afterwards the caller's imports are as they were."""
    _imports.forget()
    _imports.runs += 1
    try:
        yield
    finally:
        _imports.runs -= 1
        _imports.forget()


def code_of(name: str, kind: str) -> Code:
    """A plug-in's files. This runs none of them; if it has been loaded, what it then imported is included."""
    full_name = spelled_out(name, kind)
    return Code(full_name, _imports.seen.get(full_name.rpartition(":")[0]))
