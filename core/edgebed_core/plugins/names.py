"""A plug-in is named `file.py:Class`, `module:Class`, or by an entry point."""


def plugin_file(name: str) -> str | None:
    """The file part of `file.py:Class`; None for any other name."""
    path = name.rpartition(":")[0]
    return path if path.lower().endswith(".py") else None


def registered(kind: str) -> dict[str, str]:
    """Installed entry points of the group `edgebed.<kind>`, by name. Imports none of them."""
    from importlib.metadata import entry_points

    return {point.name: point.value for point in entry_points(group=f"edgebed.{kind}")}


def spelled_out(name: str, kind: str) -> str:
    """The `module:Class` behind an entry point. Any other name stays as it is."""
    return name if ":" in name else registered(kind).get(name, name)
