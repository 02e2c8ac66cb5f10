"""The data of a federated run: a test set, and which samples each client holds."""

import io
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.errors import BadInput, require
from edgebed_core.offloading.settings import Training
from edgebed_core.streams import stream

MAX_BYTES = 800_000_000
MAX_LABEL = 100_000
DEALT = "edgebed_shard"  # the array that marks one client's file


class Dataset(NamedTuple):
    x: Array
    y: Array
    x_test: Array
    y_test: Array
    owner: Array  # the client that holds each training sample


def load_dataset(training: Training) -> Dataset:
    settings, rng = training.federated, stream(training.seed, "split")
    if settings.data_file and (dealt := _read_shard(Path(settings.data_file), training)):
        return dealt
    arrays = _read(Path(settings.data_file)) if settings.data_file else _digits()
    x, y = arrays["x"], arrays["y"]
    order = rng.permutation(len(y))
    if "x_test" not in arrays:
        held_out, order = np.split(order, [max(1, round(settings.test_share * len(y)))])
        arrays |= {"x_test": x[held_out], "y_test": y[held_out]}
    x, y = x[order], y[order]
    owner = np.arange(len(y)) % training.clients
    if settings.split == "skewed":
        for label in np.unique(y):
            shares = rng.dirichlet(np.full(training.clients, settings.concentration))
            owner[y == label] = rng.choice(training.clients, np.count_nonzero(y == label), p=shares)
    data = Dataset(x, y, arrays["x_test"], arrays["y_test"], owner)
    if problem := _nothing_to_learn(data, own_model=settings.model is not None):
        raise BadInput(f"{settings.data_file or 'the digits'}: {problem}")
    return data


def shard_file(training: Training, data: Dataset, client: int) -> bytes:
    """A data file for one client's container. Of the others' data it holds only the number of classes."""
    own, file = data.owner == client, io.BytesIO()
    last_class = max(data.y.max(), data.y_test.max())
    np.savez(file, x=data.x[own], y=data.y[own], last_class=last_class, client=client, edgebed_shard=_stamp(training))
    return file.getvalue()


def _stamp(training: Training) -> str:
    """All that decides who holds which sample."""
    settings = training.federated
    split = settings.split, settings.concentration, settings.test_share
    return repr((training.data_digest, training.seed, training.clients, *split))


def _read_shard(path: Path, training: Training) -> Dataset | None:
    """What `shard_file` wrote; None for any other file."""
    if not zipfile.is_zipfile(path):
        return None
    with np.load(path, allow_pickle=False) as file:
        if DEALT not in file:
            return None
        if file[DEALT] != _stamp(training):
            raise BadInput(f"{path} is a shard of other data, or of another split; run `edgebed compose` again")
        x, y = file["x"], file["y"]
        return Dataset(
            x, y, np.zeros((1, *x.shape[1:]), x.dtype), file["last_class"][None], np.full(len(y), file["client"])
        )


def _nothing_to_learn(data: Dataset, own_model: bool) -> str | None:
    if len(np.unique(data.y)) < 2:
        return f"a classifier needs two classes, and the {len(data.y)} training samples do not have them"
    if data.x.shape[1:] != data.x_test.shape[1:]:
        return f"a sample has shape {data.x.shape[1:]} in x and {data.x_test.shape[1:]} in x_test"
    # A user's model may fill in missing values. The built-in one is spoilt by a single one.
    sound = np.any if own_model else np.all
    training, test = (sound(np.isfinite(x).reshape(len(x), -1), axis=1) for x in (data.x, data.x_test))
    if not set(data.owner) - set(data.owner[~training]):
        return "every client's shard holds NaN or infinite values, so nothing can be trained"
    if not test.any():
        return "every test sample holds NaN or infinite values"
    return None


def _digits() -> dict[str, Array]:
    require("sklearn", "digits")
    from sklearn.datasets import load_digits

    x, y = load_digits(return_X_y=True)
    return {"x": (x / 16).astype(np.float32), "y": y.astype(np.int64)}


def _read(path: Path) -> dict[str, Array]:
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
        if size > MAX_BYTES:
            raise ValueError(f"it holds {size:,} bytes; the limit is {MAX_BYTES:,}")
        with np.load(path, allow_pickle=False) as file:
            given = {name.lower().removesuffix("_train"): file[name] for name in file.files}
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        raise BadInput(f"cannot read {path} as .npz: {error}") from None
    arrays: dict[str, Array] = {}
    for part in ("", "_test") if {"x_test", "y_test"} & given.keys() else ("",):
        if not {f"x{part}", f"y{part}"} <= given.keys():
            raise BadInput(f"{path} needs arrays x{part} and y{part}; it has {', '.join(given) or 'none'}")
        x, y = given[f"x{part}"], given[f"y{part}"].ravel()
        if x.ndim < 2 or len(x) != len(y) or not len(y):
            raise BadInput(f"{path}: x{part} has shape {x.shape} and y{part} {len(y)} labels; each row needs one")
        if x.dtype.kind not in "biuf" or y.dtype.kind not in "biuf" or not np.isin(y, np.arange(MAX_LABEL)).all():
            raise BadInput(f"{path}: x{part} must be numbers, and y{part} whole numbers from 0 to {MAX_LABEL - 1}")
        arrays |= {f"x{part}": np.ascontiguousarray(x, np.float32), f"y{part}": y.astype(np.int64)}
    return arrays
