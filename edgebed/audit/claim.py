"""The form of a verdict."""

from typing import Any, Literal

Claim = dict[str, Any]


def claim(verdict: Literal["pass", "fail", "unchecked", "measured"], *evidence: str, **figures: Any) -> Claim:
    return {"verdict": verdict, "evidence": list(evidence), **figures}
