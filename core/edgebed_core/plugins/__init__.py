"""A user's classes: how they are named, loaded, traced to their files, and taken from a notebook."""

from edgebed_core.plugins.loading import code_of, fresh_plugins, load_plugin
from edgebed_core.plugins.names import plugin_file, registered

__all__ = ["code_of", "fresh_plugins", "load_plugin", "plugin_file", "registered"]
