"""The connection to a Dask scheduler."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from edgebed.logs import is_verbose
from edgebed.sweeps.fingerprint import source_digest
from edgebed_core.errors import BadInput, require

CONNECT_S = 20
WORKERS_S = 60  # for a first worker to come


@contextmanager
def connect(address: str) -> Iterator[Any]:
    """A `distributed.Client` whose scheduler has a worker, and whose workers have the same edgebed as we do."""
    require("distributed", "cluster")
    from distributed import Client

    with _dask_kept_quiet():
        try:
            client = Client(address, timeout=CONNECT_S, set_as_default=False)
        except (OSError, ValueError) as error:
            raise BadInput(f"no Dask scheduler answers at {address}: {error}") from None
        try:
            _check_workers(client, address)
            yield client
        finally:
            with suppress(OSError):
                client.close(timeout=2)


def workers_of(client: Any) -> dict[str, Any]:
    """Each worker's name and host, by its address."""
    return client.scheduler_info(n_workers=-1)["workers"]


def _check_workers(client: Any, address: str) -> None:
    def digest_there() -> str | None:
        """Sent as code, since the worker may have no edgebed."""
        try:
            from edgebed.sweeps import fingerprint
        except ImportError:
            return None
        return fingerprint.source_digest()

    try:
        client.wait_for_workers(1, timeout=WORKERS_S)
        digests = client.run(digest_there, on_error="ignore", callback_timeout=WORKERS_S)
    except OSError as error:
        raise BadInput(f"no worker of the Dask scheduler at {address} answers: {error}") from None
    for worker, digest in digests.items():
        if digest != source_digest():
            has = "no edgebed" if digest is None else "other edgebed code than this machine"
            raise BadInput(f"the Dask worker {worker} has {has}; install the same clone there")


@contextmanager
def _dask_kept_quiet() -> Iterator[None]:
    """Dask logs a traceback for each lost connection, which we report in one line."""

    def is_shown(record: logging.LogRecord) -> bool:
        return is_verbose()

    logger = logging.getLogger("distributed.client")
    logger.addFilter(is_shown)
    try:
        yield
    finally:
        logger.removeFilter(is_shown)
