"""Turn a class that is passed as an object, as from a notebook, into a plug-in file that any process can load."""

import atexit
import dis
import hashlib
import inspect
import io
import re
import shutil
import sys
import tempfile
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from edgebed_core.errors import BadInput
from edgebed_core.plugins.sources import is_library, is_reserved

_FILE = '''\
"""{name} and all that it refers to, as it was passed to edgebed. It needs Python {python}."""

import pickle
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # named so that edgebed finds the files of these modules
{imports}

if sys.version_info[:2] != ({version}):
    raise RuntimeError("{name} was saved by Python {python}, and no other version can load it")

{source}
{name} = pickle.loads({data!r})
'''


class _Pickler(cloudpickle.Pickler):
    """The same class gives the same bytes in any process, and each loading of them gives a class of its own."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.modules = {"cloudpickle"}
        self.sources: list[str] = []

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            self.modules |= {each.argval for each in dis.get_instructions(value) if each.opname == "IMPORT_NAME"}
            # A notebook's cells lie in a folder that is named after its kernel's process.
            return self.dispatch_table[CodeType](value.replace(co_filename=Path(value.co_filename).name))
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
        reduced = super().reducer_override(value)
        if not isinstance(value, type | FunctionType):
            return reduced
        if reduced is NotImplemented:
            self.modules.add(value.__module__)
        elif isinstance(value, FunctionType):
            with suppress(OSError):
                self.sources.append(inspect.getsource(value))
        elif len(reduced) > 2:
            # Without cloudpickle's random id for the class, which would hand back the caller's own and its state.
            make, (*arguments, _, extra), *state = reduced
            return make, (*arguments, None, extra), *state
        return reduced


def capture(plugin: Any) -> str:
    """The name of a plug-in that is this class or function, with the values that its globals have now."""
    name = re.sub(r"\W", "", getattr(plugin, "__name__", type(plugin).__name__)).replace("lambda", "function")
    module = sys.modules.get(plugin.__module__)
    file = getattr(module, "__file__", None)
    buffer = io.BytesIO()
    pickler = _Pickler(buffer)
    with ExitStack() as stack:
        if module and file and not (is_library(file) or is_reserved(module.__name__)):
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            pickler.dump(plugin)
        except Exception as error:
            raise BadInput(f"{name} refers to something that cannot be sent to another process: {error}") from error
    major, minor = sys.version_info[:2]
    importable = (each for each in pickler.modules if re.fullmatch(r"[^\W\d][\w.]*", each or ""))
    text = _FILE.format(
        name=name,
        python=f"{major}.{minor}",
        version=f"{major}, {minor}",
        imports="\n".join(f"    import {each}" for each in sorted(importable)),
        source="".join(f"# {line}\n" for source in pickler.sources for line in source.splitlines()),
        data=buffer.getvalue(),
    ).encode()
    path = _folder() / hashlib.sha256(text).hexdigest()[:12] / f"{name}.py"
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text)
    return f"{path}:{name}"


@cache
def _folder() -> Path:
    folder = tempfile.mkdtemp(prefix="edgebed-classes-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
