"""All of a run's claims, each with its verdict.

Any job whose parts are decentralized is replayed. It may add checks of its own in `edgebed/jobs/NAME/audit.py`:
`CHECK_MESSAGES`, and `MEASUREMENTS` by name, each a function of the run, the job's journal and the links.
"""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from edgebed.audit.budget import round_bytes, round_lines
from edgebed.audit.claim import Claim, Findings, claim, counted, spoken, worst
from edgebed.audit.feedback import apply_checks
from edgebed.audit.format_1 import migrate_journal
from edgebed.audit.independence import independence
from edgebed.audit.information import information, is_replayed
from edgebed.audit.links import Links
from edgebed.audit.locality import locality
from edgebed.audit.players import Player, Source, players_of, source_of
from edgebed.audit.records import Records, read_journal
from edgebed.audit.shards import shards
from edgebed.jobs.registry import job_parts
from edgebed.runs.folder import Run
from edgebed.runs.locks import reading
from edgebed_core.errors import BadInput
from edgebed_core.roles import role_name


def audit_run(run: Run | str | Path, trust: bool = False) -> dict[str, Any]:
    """`trust` allows the run's own plug-ins to be replayed, which runs their code. Nothing is written."""
    run = run if isinstance(run, Run) else Run(run)
    with reading(run.path):
        claims = Audit(run, trust).claims() | shards(run)
    return {"format": 1, "verdict": worst(each["verdict"] for each in claims.values()), "claims": claims}


class Audit:
    def __init__(self, run: Run, trust: bool) -> None:
        self._run, self._trust = run, trust
        everyone = job_parts(run.scenario, [run.scenario.seed])
        self._parts = [(job, part) for job, parts in everyone.items() for part in parts if part.decentralized]
        if self._parts and not run.scenario.record.links:
            raise BadInput(
                f"{run.path} was run with record.links = false, so it lacks the messages that an audit replays"
            )
        if self._parts and not run.summary["slots"]:
            raise BadInput(f"{run.path} has no slots to audit")
        self._journals = {job: self._journal(job) for job in dict(self._parts)}
        self._sources: list[Source] = []
        self._players: list[Player] = []
        for job, part in self._parts:
            if is_replayed(part):
                self._sources.append(source_of(run, part))
                self._players += players_of(run, part, self._sources[-1], self._journals[job])

    def _journal(self, job: str) -> Records:
        return migrate_journal(self._run) if self._run.summary["format"] == 1 else read_journal(self._run, job)

    def claims(self) -> dict[str, Claim]:
        run = self._run
        if not self._parts:
            a_round = round_bytes(run)
            jobs = f"no part of {' or '.join(run.scenario.jobs)} claims to be decentralized"
            return {"information": claim("measured", jobs, *round_lines(a_round), bytes_a_round=a_round)}
        links, checked = Links(run), Findings(faults=list(set(self._privileges().values())))
        measured: dict[str, Claim] = {}
        for job, records in self._journals.items():
            if not find_spec(f"edgebed.jobs.{job}.audit"):
                checked.add(apply_checks(records, {}))
                continue
            own = import_module(f"edgebed.jobs.{job}.audit")
            checked.add(own.CHECK_MESSAGES(run, records, links))
            measured |= {name: measure(run, records, links) for name, measure in own.MEASUREMENTS.items()}
        local = self.locality()
        replayed = self._players if "isolation" in local else []
        return {
            "locality": local,
            "information": information(run, self._journals, links, self._sources, checked),
            "independence": independence(run, self._journals, replayed, local, self._trust),
            **measured,
        }

    def _privileges(self) -> dict[str, str]:
        """The roles that were handed what others have or do, with the reason."""
        scenario = self._run.scenario
        return {
            role_name(part.kind, index): f"{scenario.learner_of(index)} is privileged: it is given the whole scenario, "
            f"and decides for {counted(len(part.indices), spoken(part.kind))} at once"
            for _, part in self._parts
            if part.together
            for index in part.indices
        }

    def locality(self, examine: bool = True) -> Claim:
        if culprits := self._privileges():
            return claim("fail", *set(culprits.values()), culprits=culprits, unchecked={})
        plugins = [name for source in self._sources for name in source.plugins]
        if plugins and not self._trust:
            why = f"replaying would run {', '.join(dict.fromkeys(plugins))}; if you trust that code, pass --trust"
            return claim("unchecked", why, culprits={}, unchecked={})
        local = locality(self._players, self._run.summary["engine"] == "inline", examine)
        if self._run.summary["format"] == 1:
            local["not_checked"].append("the nodes were not replayed: a folder of format 1 lacks their messages")
        return local
