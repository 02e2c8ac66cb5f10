"""Warnings, and with `--verbose` each step, go to standard error."""

import logging

from edgebed_core.plugins.sources import PACKAGES

VERBOSE = "EDGEBED_VERBOSE"  # in the environment of the processes that a verbose command starts


def show_logs(verbose: bool) -> None:
    handler = logging.StreamHandler()
    line = "%(asctime)s %(process)d %(name)s: %(message)s" if verbose else "edgebed: %(message)s"
    handler.setFormatter(logging.Formatter(line))
    for package in PACKAGES:
        logger = logging.getLogger(package)
        logger.handlers, logger.propagate = [handler], False
        logger.setLevel(logging.DEBUG if verbose else logging.WARNING)


def is_verbose() -> bool:
    return logging.getLogger("edgebed").isEnabledFor(logging.DEBUG)
