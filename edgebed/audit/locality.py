"""Locality: what a role does follows from its own code, its declared inputs and the messages that it received."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from edgebed.audit.claim import SHOWN, Claim, Verdict, claim, counted, spoken, worst
from edgebed.audit.company import play_in_company
from edgebed.audit.isolation import NOT_CHECKED, View
from edgebed.audit.needs import run_provided
from edgebed.audit.players import Player, modules_of
from edgebed.audit.replay import Outcome, Trial, run_trials
from edgebed.audit.solo import play

# A role that departs from the record is replayed again, to tell chance from cheating.
HASH_SEEDS = range(1, 8)  # each in a fresh interpreter: an order of two strings is the same in all 1 time in 64
REPLAYS = 6  # in each interpreter, shared among the first suspects
SUSPECTS = 3
FURTHER_STEPS = 50  # past the departure
COMPANY, COMPANY_STEPS = 5, 300


class Suspect(NamedTuple):
    player: Player
    outcome: Outcome
    at: int  # the first of its steps in which the replay departs from the record

    @property
    def modules(self) -> list[str]:
        return [*modules_of([self.player]), *self.outcome.libraries]

    @property
    def departure(self) -> str:
        if self.at < len(self.outcome.actions):
            return f"alone, it acts differently, first in slot {self.player.script.now[self.at]}"
        return f"alone, it fails ({self.outcome.error})"


class Finding(NamedTuple):
    verdict: Verdict
    reason: str


UNEXAMINED = Finding("unchecked", "it depends on other roles, on a file, or on chance that is not from its rng")


def locality(players: Sequence[Player], one_process: bool, examine: bool = True) -> Claim:
    """`one_process` says whether the roles shared one in the run. Without `examine`, a departure is `unchecked`."""
    changed = [player for player in players if player.source.changed]
    replayed = [player for player in players if not player.source.changed]
    outcomes = run_provided([_alone(player) for player in replayed], modules_of(replayed))
    suspects, matched = defaultdict(list), []
    for player, outcome in zip(replayed, outcomes):
        at = _first_departure(player, outcome)
        if at is None:
            matched.append(player)
        else:
            suspects[player.source].append(Suspect(player, outcome, at))

    lines: dict[Verdict, dict[str, str]] = {"fail": {}, "unchecked": {}}
    lines["unchecked"] = {player.name: f"{player.source.label}: {player.source.changed}" for player in changed}
    for source, group in suspects.items():
        verdict, reason = _examine(group, replayed, one_process) if examine else UNEXAMINED
        lines[verdict] |= {each.player.name: f"{source.label}: {each.departure}; {reason}" for each in group}
    evidence = [f"{name}, {why}" for each in lines.values() for name, why in each.items()][:SHOWN]
    isolations = sorted({outcome.isolation for outcome in outcomes if outcome.isolation})
    return claim(
        worst(verdict for verdict, named in lines.items() if named),
        *evidence,
        *_matches(matched),
        not_checked=[line for isolation in isolations for line in NOT_CHECKED[isolation]],
        culprits=lines["fail"],
        unchecked=lines["unchecked"],
        isolation=isolations,
    )


def _alone(player: Player, steps: int | None = None) -> Trial:
    return Trial(partial(play, player.script.first(steps)), player.view, player.step_s)


def _first_departure(player: Player, outcome: Outcome) -> int | None:
    for at, answer in enumerate(player.answers):
        if at >= len(outcome.actions) or answer not in (None, outcome.actions[at]):
            return at
    return None


def _matches(players: Sequence[Player]) -> list[str]:
    roles, actions = Counter(player.kind for player in players), Counter[str]()
    for player in players:
        actions[player.kind] += sum(answer is not None for answer in player.answers)
    inputs = sorted({path.name for player in players for path in player.source.inputs})
    return [
        *(
            f"{counted(number, spoken(kind))}, each replayed alone in a fresh process, "
            f"repeated all {actions[kind]:,} of their actions"
            for kind, number in roles.items()
        ),
        *(f"a declared input, whose content is not judged: {name}" for name in inputs[:SHOWN]),
    ]


def _examine(suspects: list[Suspect], everyone: Sequence[Player], one_process: bool) -> Finding:
    """Why do these roles, which run the same code, not do alone what they did in the run?"""
    player, outcomes = suspects[0].player, [each.outcome for each in suspects]
    if any(outcome.died for outcome in outcomes):
        return Finding("unchecked", "there are no actions to compare")
    if refused := next((outcome.refused for outcome in outcomes if outcome.error and outcome.refused), None):
        return Finding("unchecked", f"the replay was refused {refused}, which this system cannot hide or stand in for")
    if any(outcome.missing_module for outcome in outcomes):
        return Finding("unchecked", "it needs a module that is not here")
    if player.source.doubt and not player.source.plugins:
        return Finding("unchecked", player.source.doubt)

    excuse = player.source.doubt
    if not excuse:
        if any(outcome.missing_file for outcome in outcomes):
            return Finding("fail", "it needs a file that is neither its code nor named in its options")
        all_depart = len(suspects) == sum(other.source is player.source for other in everyone)
        count, varied = _repeat(suspects[:SUSPECTS], overwhelming=all_depart and len(suspects) >= SUSPECTS)
        if not varied:
            return Finding("fail", f"{count} more replays of this code agreed with the first, and not with the run")
        excuse = (
            "it is not repeatable: its replays differ from each other, as with unseeded randomness, "
            "a clock or the order of a set"
        )
    if swayed := _swayed(suspects[0], everyone, one_process):
        return Finding("fail", swayed)
    return Finding("unchecked", excuse)


def _repeat(suspects: list[Suspect], overwhelming: bool) -> tuple[int, bool]:
    """How many more replays were made, and whether chance could explain the departures.

    Chance that first shows after the departures still explains them, unless they are `overwhelming`.
    """
    further = 0 if overwhelming else FURTHER_STEPS
    turns = [suspects[at % len(suspects)] for at in range(REPLAYS)]
    trials = [_alone(each.player, each.at + 1 + further) for each in turns]
    modules, count = suspects[0].modules, 0
    for hash_seed in HASH_SEEDS:
        count += len(trials)
        for each, again in zip(turns, run_trials(trials, modules, hash_seed)):
            if again.actions != each.outcome.actions[: each.at + 1 + further]:
                return count, True
    return count, False


def _swayed(suspect: Suspect, everyone: Sequence[Player], one_process: bool) -> str | None:
    """With chance held still, does the role act on what other roles are told?

    It plays beside others that get their own messages, and again while they get its messages.
    Both must be repeatable to mean anything.
    """
    player = suspect.player
    others = [other for other in everyone if other is not player and other.source.plugins and other.kind == player.kind]
    others = sorted(others, key=lambda other: other.source is not player.source)[:COMPANY]
    if not others:
        return None
    own, scripts = player.script.first(COMPANY_STEPS), [other.script.first(COMPANY_STEPS) for other in others]
    copies = [own.given_to(script) for script in scripts]
    files = [path for each in (player, *others) for path in each.view.files]
    view = View(files, player.view.folders, player.view.hidden)
    trials = [
        Trial(partial(play_in_company, own, company, one_process), view, player.step_s) for company in (scripts, copies)
    ]
    first = None
    for _ in range(3):
        outcomes = run_trials(trials, suspect.modules, HASH_SEEDS[0])
        actions = [outcome.actions[1:] for outcome in outcomes]
        differ = [at for at, (one, other) in enumerate(zip(*actions)) if one != other]
        if not differ or first not in (None, actions):
            return None
        first = actions
    return (
        f"beside {counted(len(others), 'other ' + spoken(player.kind))}, with chance held still, {player.name} "
        f"acts on what they are told, first in slot {own.now[differ[0]]}"
    )
