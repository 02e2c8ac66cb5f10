"""Write a challenge as a sweep file, and run it."""

import logging
import re
import tempfile
import time
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edgebed.runs.prepare import as_scenario, prepare
from edgebed.runs.settle import settle
from edgebed.sweeps.challenge.conditions import HOME_SCENARIOS, SUBJECTS, Subject, conditions
from edgebed.sweeps.plan import make_plan
from edgebed_core.errors import BadInput, RunFailed
from edgebed_core.plugins import fresh_plugins, load_plugin, plugin_file
from edgebed_core.scenario import Scenario
from edgebed_core.scenario.base import plain_word
from edgebed_core.scenario.keys import PLUGIN_KEYS
from edgebed_core.scenario.text import toml_value
from edgebed_core.scenario.whole import read_toml

if TYPE_CHECKING:
    import pandas as pd

FILE = "challenge.toml"
SEEDS, SLOTS = 10, 3000
log = logging.getLogger(__name__)


def challenge(
    learner: str | type,
    scenario: Scenario | str | Path | None = None,
    *,
    out: str | Path,
    baseline: str | type | None = None,
    seeds: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> "pd.DataFrame":
    """Run `learner` and the baseline under every condition, and return the table that is saved in `out`."""
    scenario = scenario or HOME_SCENARIOS.get(plain_word(learner))
    base, subject = _base(as_scenario(scenario, dict(overrides or {})))
    default_baseline = next(name for name in subject.baselines if name != plain_word(learner))
    # The file names plug-ins so that it runs from anywhere; the table has them as they were typed.
    in_file: dict[Any, str] = {}
    class_files: dict[Path, bytes] = {}
    for typed in (learner, baseline or default_baseline):
        name = _full_name(base, subject, typed)
        if not isinstance(typed, str) and (source := plugin_file(name)):  # a notebook's class, in a temporary file
            kept = Path("classes", *Path(source).parts[-2:])
            class_files[Path(out, kept)] = Path(source).read_bytes()
            name = name.replace(source, kept.as_posix())
        if name not in in_file.values():
            in_file[name if plain_word(typed) == name else typed] = name

    path = Path(out) / FILE
    earlier = read_toml(path) if path.exists() else None
    if seeds is None:
        seeds = earlier.get("sweep", {}).get("seeds", SEEDS) if earlier and not overwrite else SEEDS
    text = sweep_file(base, subject, list(in_file.values()), seeds)
    if earlier is not None and not overwrite and _without_seeds(earlier) != _without_seeds(tomllib.loads(text)):
        raise BadInput(
            f"{path} was edited, or made with other arguments; "
            f"run it as it is with `edgebed sweep {path} --out {out}`, or pass --overwrite"
        )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, FILE).write_text(text, encoding="utf-8")
        plan = make_plan(Path(folder, FILE), {subject.key: list(in_file)}, {}, {}, "inline")

    from edgebed.sweeps.runner import run_plan

    _save(path, text, earlier, class_files)
    try:
        return run_plan(plan, Path(out), "inline", workers, cluster, overwrite, plots=True, progress=progress)
    except BadInput:
        if earlier is None:  # the folder was refused, so nothing is left in it
            path.unlink()
        raise


def _base(given: Scenario) -> tuple[Scenario, Subject]:
    subjects = [subject for subject in SUBJECTS if getattr(given, subject.job).enabled]
    if not subjects:
        raise BadInput("a challenge needs a scenario with grouping or tasks enabled")
    changes: dict[str, Any] = {"slots": given.slots if "slots" in given.model_fields_set else SLOTS}
    changes |= {"offloading.enabled": False, **subjects[0].settings}
    if given.federated.enabled:
        changes["federated.enabled"] = False
    return given.replace(changes), subjects[0]


@fresh_plugins()
def _full_name(base: Scenario, subject: Subject, name: Any) -> str:
    """It also refuses one that cannot run even on the scenario as given."""
    from edgebed.jobs.lifecycle import as_compared

    section, key = subject.key.split(".")
    scenario = prepare(as_compared(base.replace({subject.key: name}), [subject.key]), "inline")
    full_name = getattr(getattr(scenario, section), key)
    talks = ":" in full_name and hasattr(load_plugin(full_name, PLUGIN_KEYS[subject.key]), "send")
    if talks and not base.messages.bytes_per_slot:
        log.warning("%s can send messages, but has no allowance; give one with --set messages.bytes_per_slot=N", name)
    return full_name


def sweep_file(base: Scenario, subject: Subject, names: list[str], seeds: int) -> str:
    settings: dict[str, Any] = {}
    for name, value in base.model_dump(mode="json", exclude_unset=True, exclude_none=True).items():
        is_section = isinstance(value, dict)
        settings |= {f"{name}.{key}": each for key, each in value.items()} if is_section else {name: value}
    settings.pop(subject.key, None)
    counted = base if base.network.counts == "poisson" else settle(base)
    lines = [
        f"# An ordinary sweep file. Edit it, and run: edgebed sweep {FILE} --out DIR",
        *(f"{key} = {toml_value(value)}" for key, value in settings.items()),
        "",
        "[sweep]",
        "challenge = true  # adds the audit and the verdicts",
        f"seeds = {seeds}",
        "",
        "[sweep.vary]",
        "condition = [  # each is measured against the first",
    ]
    for name, changes in conditions(counted, subject).items():
        pairs = (f"{key} = {toml_value(value)}" for key, value in ({"name": name} | changes).items())
        lines.append(f"  {{{', '.join(pairs)}}},")
    return "\n".join([*lines, "]", f"{subject.key} = {toml_value(names)}  # the last is the baseline", ""])


def _without_seeds(tables: dict[str, Any]) -> dict[str, Any]:
    return tables | {"sweep": tables.get("sweep", {}) | {"seeds": None}}


def _save(path: Path, text: str, earlier: dict[str, Any] | None, class_files: dict[Path, bytes]) -> None:
    """The file is the user's once it is written: it is in no manifest, and one that differs is set aside."""
    fresh = tomllib.loads(text)
    try:
        if earlier is not None and _without_seeds(earlier) == _without_seeds(fresh):
            seeds = f"seeds = {fresh['sweep']['seeds']}"
            text = re.sub(r"(?m)^seeds *= *\d+", seeds, path.read_text(encoding="utf-8"))
        elif earlier is not None:
            path.rename(path.with_stem(time.strftime("challenge-until-%Y%m%d-%H%M%S")))
        for file, data in (class_files | {path: text.encode()}).items():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(data)
    except OSError as error:
        raise RunFailed(f"cannot write in {path.parent}: {error.strerror}") from None
