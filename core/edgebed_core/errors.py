"""The two kinds of failure that users see, each as one line."""

import importlib.util
import traceback


class BadInput(ValueError):
    """Something the user gave cannot be used. The command line exits 2."""


class RunFailed(RuntimeError):
    """A run could not go on. The command line exits 1."""


def describe(error: BaseException) -> str:
    """One line for an exception raised in a user's code, with the place that raised it."""
    frames = () if isinstance(error, SyntaxError) else traceback.extract_tb(error.__traceback__)  # it has its own
    place = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
    return " ".join(f"{type(error).__name__}: {error}{place}".split())


def require(module: str, extra: str) -> None:
    """Say how to install an optional dependency that is missing."""
    if importlib.util.find_spec(module) is None:
        raise BadInput(f'{module} is not installed; in your edgebed clone, run: pip install ".[{extra}]"')
