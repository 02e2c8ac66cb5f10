"""Write settings as TOML."""

import json
import re
from typing import Any

from pydantic import BaseModel


def toml_value(value: Any) -> str:
    """A value on one line, which TOML writers do not offer and a commented listing needs."""
    if isinstance(value, BaseModel):
        value = value.model_dump()
    if isinstance(value, dict):
        pairs = (f"{_key(key)} = {toml_value(item)}" for key, item in value.items() if item is not None)
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(toml_value, value)) + "]"
    if isinstance(value, float):
        short = f"{value:g}"
        return short.replace("e+0", "e").replace("e+", "e") if "e" in short and float(short) == value else repr(value)
    return json.dumps(value, ensure_ascii=False, default=str).replace("\x7f", "\\u007f")


def _key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else toml_value(key)


def commented(settings: BaseModel) -> str:
    """Every key with its comment. An unset key is commented out."""
    lines, tables = [], []
    for name, field in type(settings).model_fields.items():
        value = getattr(settings, name)
        if isinstance(value, BaseModel) and field.description is None:  # a section, and not a setting
            tables.append(f"\n[{name}]\n{commented(value)}")
        else:
            line = f"# {name} =" if value is None else f"{name} = {toml_value(value)}"
            lines.append(f"{line:<34}  # {field.description}\n")
    return "".join(lines + tables)
