"""Independence: the roles do the same when the controller is dead."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from importlib import import_module
from pathlib import Path

from edgebed.audit.claim import Claim, claim
from edgebed.audit.isolation import View
from edgebed.audit.needs import run_provided
from edgebed.audit.players import Player, modules_of, plugins_of
from edgebed.audit.records import Records, read_journal
from edgebed.audit.replay import Outcome, Trial
from edgebed.audit.solo import fingerprint
from edgebed.runs.folder import Run
from edgebed_channel.journal import Journal
from edgebed_channel.radios import open_radio
from edgebed_channel.steps import Sent, Step
from edgebed_core.scenario import Scenario
from edgebed_core.scenario.keys import DATA_KEYS, PLUGIN_KEYS

Answers = list[tuple[str, int, bytes]]  # as `Records.everyones_answers` gives them
WHOLE_RUN_S = 3600


def independence(
    run: Run, journals: Mapping[str, Records], players: Sequence[Player], local: Claim, trust: bool
) -> Claim:
    scenario = run.scenario
    if "controller" not in scenario.roles:
        return claim("pass", f"none of this run's {len(scenario.roles)} roles was a controller")
    if local["unchecked"] or not players:
        return claim("unchecked", "a second run says nothing until the roles can be replayed")
    if obstacle := _unrepeatable(run):
        not_checked = [f"there was no second run with the controller dead: {obstacle}"]
        if local["verdict"] != "pass" or any("controller" in records.kind for records in journals.values()):
            return claim("unchecked", *not_checked)
        count = sum(len(player.answers) for player in players)
        replayed = f"all {count:,} actions were repeated with no controller, in the replays"
        return claim("pass", replayed, not_checked=not_checked)

    recorded = [answer for records in journals.values() for answer in records.everyones_answers()]
    kinds, jobs = {kind for kind, _, _ in recorded}, list(journals)
    alive = scenario.replace({"slots": run.summary["slots"], "clock.mode": "lockstep"})
    killed = [*scenario.model_dump()["faults"], {"kind": "kill", "role": "controller", "slot": 0}]
    dead = alive.replace({"faults": killed})

    def answers(outcome: Outcome) -> Answers:
        return [answer for answer in outcome.actions if answer[0] in kinds]

    same = f"run again with the controller dead from the start, all {len(recorded):,} steps gave the same messages"
    trial = Trial(
        partial(_play_inline, dead, jobs, with_controller=False), _view(run, players), math.ceil(scenario.clock.reply_s)
    )
    (outcome,) = run_provided([trial], [*modules_of(players), __name__])
    if answers(outcome) == recorded:
        return claim("pass", same)
    if outcome.error:
        return claim("unchecked", f"run again with the controller dead, it fails ({outcome.error})")

    # Is it the controller that makes the difference? That takes more runs, on the engine that made this one.
    slot = _parting(answers(outcome), recorded)
    differs = f"run again with the controller dead, the roles act differently in slot {slot}"
    if doubt := next((player.source.doubt for player in players if player.source.doubt), None):
        return claim("unchecked", f"{differs}, but {doubt}")
    inline = run.summary["engine"] == "inline"
    if not (inline or outcome.isolation == "namespaces") or (plugins_of(scenario) and not trust):
        return claim("unchecked", f"{differs}; a run with it alive, to compare, needs --trust and user namespaces")
    if inline:
        plays = [partial(_play_inline, each, jobs, with_controller=each is alive) for each in (dead, dead, alive)]
    else:
        plays = [partial(_play_in_processes, each, jobs) for each in (_unstarted(dead), _unstarted(dead), alive)]
    outcomes = run_provided([Trial(play, _view(run, players), WHOLE_RUN_S) for play in plays], [__name__])
    without, again, with_it = map(answers, outcomes)
    if without == recorded:
        return claim("pass", same)
    if without == again != with_it and not any(each.error for each in outcomes):
        slot = _parting(without, with_it)
        return claim("fail", f"two runs with the controller dead agree, and one with it alive differs in slot {slot}")
    return claim("unchecked", f"{differs}, but the run cannot be repeated with it alive either")


def _unstarted(dead: Scenario) -> Scenario:
    """A process that is killed in slot 0 has already run. Where its rounds are a job apart, leave them out."""
    if "offloading" not in dead.jobs:
        return dead
    faults = [fault.model_dump() for fault in dead.faults if fault.role != "controller"]
    return dead.replace({"offloading.enabled": False, "federated.enabled": False, "faults": faults})


def _unrepeatable(run: Run) -> str | None:
    summary = run.summary
    if not run.scenario.channel.emulated:
        return f"the radio backend {summary['backend']} need not give the same again"
    lost = [each for each in summary["missing"] if each not in summary["faults"] and each["role"] != "controller"]
    if lost or summary["dropped"] or summary.get("late"):
        return "roles were lost or late, or messages were dropped, which cannot be repeated"
    return None


def _parting(one: Answers, other: Answers) -> int:
    """The first slot in which they differ."""
    return next((mine[1] for mine, theirs in zip(one, other) if mine != theirs), min(one, other, key=len)[-1][1])


def _view(run: Run, players: Sequence[Player]) -> View:
    """Everything that the run began with."""
    began = run.input_digests(*DATA_KEYS, *PLUGIN_KEYS, *(f"{section}.options" for section in Scenario.model_fields))
    files = [*began, *run.inputs(*DATA_KEYS, *PLUGIN_KEYS), *(path for each in players for path in each.view.files)]
    folders = [path for player in players for path in player.view.folders]
    return View([path for path in dict.fromkeys(files) if path.exists()], folders, [run.path.resolve(), Path.cwd()])


class _Listener(Journal):
    """Keeps only a fingerprint of each step."""

    def __init__(self, heard: Answers) -> None:
        self._heard = heard

    def add(self, step: Step, sent: Sent) -> None:
        self._heard.append((step.kind, step.now, fingerprint(sent.messages.values())))


def _play_inline(scenario: Scenario, names: list[str], with_controller: bool) -> Iterator[tuple[str, int, bytes]]:
    """Play these jobs with no folder. A dead controller is not even built, so it leaves nothing in the process."""
    from edgebed.engines.inline import InlineEngine
    from edgebed.jobs.base import Setup
    from edgebed.jobs.registry import job_parts

    heard: Answers = []
    with closing(open_radio(scenario, [scenario.seed])) as radio:
        built = scenario.jobs if with_controller else names
        setup, parts = Setup(radio, running=set(built)), job_parts(scenario, radio.seeds)
        jobs = [import_module(f"edgebed.jobs.{name}.job").JOB(setup, parts[name]) for name in built]
        audited = [job for job in jobs if job.name in names]
        for job in audited:
            job.parts = [part for part in job.parts if with_controller or part.kind != "controller"]
            job.router.journal = _Listener(heard)
        for _ in InlineEngine(jobs).play():
            yield from heard
            heard.clear()
            for job in audited:
                job.router.take_logged()
                job.discard_records()
            if all(job.slot == scenario.slots for job in audited):
                return


def _play_in_processes(scenario: Scenario, names: list[str]) -> Iterator[tuple[str, int, bytes]]:
    from edgebed.api import run

    again = run(scenario, engine="processes", report=False)
    for name in names:
        yield from read_journal(again, name).everyones_answers()
