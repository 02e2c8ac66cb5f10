"""The form of a verdict."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

Claim = dict[str, Any]
Verdict = Literal["pass", "fail", "unchecked", "measured"]
SHOWN = 20  # lines of one sort in the evidence; the figures have them all


@dataclass
class Findings:
    """What a job has found of its own messages."""

    faults: list[str] = field(default_factory=list)
    evidence: list[str] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)

    def add(self, more: "Findings") -> None:
        self.faults += more.faults
        self.evidence += more.evidence
        self.not_checked += more.not_checked


def claim(verdict: Verdict, *evidence: str, not_checked: Sequence[str] = (), **figures: Any) -> Claim:
    return {"verdict": verdict, "evidence": list(evidence), "not_checked": list(not_checked), **figures}


def worst(verdicts: Iterable[str]) -> Verdict:
    given = set(verdicts)
    if "fail" in given:
        return "fail"
    return "unchecked" if "unchecked" in given else "pass"


def counted(number: int, thing: str) -> str:
    return f"1 {thing}" if number == 1 else f"{number:,} {thing}s"


def spoken(kind: str) -> str:
    """A kind of role, as it is written in a sentence."""
    return "UE" if kind == "ue" else kind
