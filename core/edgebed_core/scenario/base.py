"""What all sections share: tolerant spelling, strict values, and the names of the built-in parts."""

import difflib
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from edgebed_core.offloading import registry
from edgebed_core.plugins import registered
from edgebed_core.scenario.learners import BUILT_IN_LEARNERS

LEARNERS = tuple(BUILT_IN_LEARNERS)
POLICIES = tuple(registry.POLICIES)
BACKENDS = ("emulator", "trace", "udp", "gnuradio", "remote")

MAX_ENTITIES = 2000


def nearest(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown `word`."""
    names = list(known)
    close = difflib.get_close_matches(word, names, 1, 0.5)
    return f"did you mean {close[0]}?" if close else f"choose from {', '.join(names[:12])}{', ...' * (len(names) > 12)}"


def plain_key(key: str) -> str:
    return key.strip().lower().replace("-", "_").replace(" ", "_")


def plain_word(word: Any) -> Any:
    return plain_key(word).replace("_", "-") if isinstance(word, str) else word


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number, not true or false")
    return value


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def named(value: Any) -> Any:
    """A class or function, alone or in a list, as the name of a plug-in. Any other value stays as it is."""
    if isinstance(value, list | tuple) and any(map(callable, value)):
        return [named(item) for item in value]
    if not callable(value):
        return value
    from edgebed_core.plugins.capture import capture

    return capture(value)


def part_name(built_in: tuple[str, ...], kind: str) -> AfterValidator:
    """Accept a built-in name in any letter case, or the name of a plug-in."""

    def check(name: str) -> str:
        if plain_word(name) in built_in:
            return plain_word(name)
        if ":" in name or name in registered(kind):
            return name.strip()
        if name.strip().endswith(".py"):
            raise ValueError(f"name the class too, as in {name.strip()}:MyClass")
        raise ValueError(f"unknown name {name!r}; {nearest(name, built_in)}")

    return AfterValidator(check)


Word = BeforeValidator(plain_word)
OneOrMore = BeforeValidator(_as_list)
Int = Annotated[int, BeforeValidator(_not_a_flag)]
Real = Annotated[float, BeforeValidator(_not_a_flag)]
# The bounds keep every product and quotient of settings finite.
Positive = Annotated[Real, Field(ge=1e-40, le=1e30)]
NonNegative = Annotated[Real, Field(ge=0, le=1e30)]
Probability = Annotated[Real, Field(ge=0, le=1)]
Count = Annotated[Int, Field(ge=1)]
Positives = Annotated[list[Positive], OneOrMore, Field(min_length=1, max_length=MAX_ENTITIES)]
Decibels = Annotated[Real, Field(ge=-300, le=100)]


def setting(default: Any, doc: str, **bounds: Any) -> Any:
    return Field(default, description=doc, **bounds)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _plain_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        plain = {plain_key(str(key)): value for key, value in given.items()}
        if len(plain) < len(given):
            raise ValueError(f"a key is given twice, in different spellings, among {', '.join(given)}")
        return {key: value if key == "options" else named(value) for key, value in plain.items()}

    def check(self, scenario: Any) -> None:
        """Raise `ValueError` if this table does not fit the rest of the scenario."""
