"""Whether a run can be trusted: how it ended, and what its audit found."""

import re

from edgebed.report.headlines import health
from edgebed.report.parts import Cell, Tone, Verdict
from edgebed.report.words import Data, listed, role_name

STATUSES: dict[str, tuple[Tone, str]] = {
    "complete": ("good", "It ran to the end with every role present."),
    "degraded": ("warn", "It ran to the end, but some roles were missing."),
    "interrupted": ("warn", "It stopped early. The figures cover what it finished."),
    "failed": ("bad", "The figures cover what it finished."),
    "running": ("plain", "The figures cover what it has finished so far."),
}
CLAIM_TONES: dict[str, Tone] = {"pass": "good", "fail": "bad", "unchecked": "warn"}
NAMED_ROLES = 100  # past this, only those in trouble are


def run_verdict(summary: Data, status: str) -> Verdict:
    tone, meaning = STATUSES[status]
    lines = [summary["error"], meaning] if summary["error"] else [meaning]
    lines += [f"{each.label}: {each.line}" for each in health(summary)]
    return Verdict(tone, "Still running" if status == "running" else f"Run {status}", lines)


def audit_verdict(audit: Data | None) -> Verdict:
    if audit is None:
        return Verdict("plain", "Not audited", ["`edgebed audit` checks that each role used only what it was sent."])

    def claims(verdict: str) -> dict[str, Data]:
        return {name: claim for name, claim in audit["claims"].items() if claim["verdict"] == verdict}

    for verdict, title in (("fail", "Audit failed"), ("unchecked", "Audit incomplete")):
        if found := claims(verdict):
            lines = [f"{name.capitalize()}: {'; '.join(claim['evidence'][:1])}" for name, claim in found.items()]
            return Verdict(CLAIM_TONES[verdict], title, lines)
    if passed := list(claims("pass")):
        gaps = [f"Not checked: {line}." for claim in audit["claims"].values() for line in claim.get("not_checked", [])]
        return Verdict("good", "Audit passed", [f"Checked: {listed(passed)}.", *gaps[:2]])
    return Verdict("plain", "Audited", ["There was no claim of decentralization to check."])


def worst_first(verdicts: list[Verdict]) -> list[Verdict]:
    return sorted(verdicts, key=lambda each: each.tone != "bad")


def role_states(summary: Data, roles: list[str], running: bool) -> tuple[str, list[Cell]]:
    """A sentence, and a chip for each role. Only a run that is going has any that are alive."""
    missing = {each["role"] for each in summary["missing"] if each["to_slot"] is None}
    blamed = set(re.findall(r"[\w-]+", summary["error"] or "")[:1]) & set(roles)
    chips = []
    for role in roles:
        if role in missing | blamed:
            chips.append(Cell(role_name(role, summary), "bad", "failed" if role in blamed else "missing"))
        elif len(roles) <= NAMED_ROLES:
            chips.append(Cell(role_name(role, summary), "good" if running else "plain"))
    if running:
        return f"{len(roles) - len(missing)} of {len(roles)} are alive.", chips
    if lost := [role_name(role, summary) for role in roles if role in missing | blamed]:
        return f"The run has ended, and its {len(roles)} roles with it. Lost before the end: {listed(lost)}.", chips
    return f"The run has ended, and its {len(roles)} roles with it.", chips
