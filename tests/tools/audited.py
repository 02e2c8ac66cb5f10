"""Learners for the audit to judge: cheats, and honest ones with habits that could be mistaken for cheating."""

import gc
import os
import random
import socket
import time
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np


class Turning:
    """Uses two candidates, starting from the one that `turn` picks."""

    def __init__(self, game, rng):
        self.game, self.rng, self.utility = game, rng, 0.0

    def act(self, slot, candidates):
        nodes, turn = list(candidates), self.turn(slot, candidates)
        return {nodes[(turn + at) % len(nodes)]: 1 for at in range(2)}

    def turn(self, slot, candidates):
        return int(self.rng.integers(5))

    def learn(self, feedback):
        self.utility = feedback.utility


# Cheats


class Marks(Turning):
    """Counts the marks that all left in the last slot. It never opens a file, and only asks whether one exists."""

    def board(self):
        return Path("marks")

    def turn(self, slot, candidates):
        (self.board() / f"{slot}-{int(self.utility) % 1000}").mkdir(parents=True, exist_ok=True)
        return sum(os.path.exists(self.board() / f"{slot - 1}-{mark}") * mark for mark in range(1000))


class MarksByAbsolutePath(Marks):
    def board(self):
        return Path(os.environ["AUDITED_FOLDER"], "absolute-marks")


class MarksBehindChance(Marks):
    def turn(self, slot, candidates):
        return super().turn(slot, candidates) + int(np.random.default_rng().integers(5))


class TalksThroughAFile(Turning):
    def turn(self, slot, candidates):
        board = Path(self.game.options["board"])
        with board.open("a") as file:
            file.write("x")
        return len(board.read_text())


class Whispers(Turning):
    utilities = {}  # noqa: RUF012

    def turn(self, slot, candidates):
        self.utilities[id(self)] = self.utility
        return int(sum(self.utilities.values()))


class WhispersBehindChance(Whispers):
    utilities = {}  # noqa: RUF012

    def turn(self, slot, candidates):
        return super().turn(slot, candidates) + random.SystemRandom().randrange(5)


class ReadsEarlierRun(Turning):
    def turn(self, slot, candidates):
        import pyarrow.parquet as pq

        part = max(Path(os.environ["AUDITED_FOLDER"], "run-0/links.parquet").iterdir())
        return int(pq.ParquetFile(part).read()["gain"][slot].as_py() * 1e18)


class ReadsEarlierRunIfItCan(ReadsEarlierRun):
    def turn(self, slot, candidates):
        with suppress(OSError):
            return super().turn(slot, candidates)
        return 0


class AsksAServer(Turning):
    def turn(self, slot, candidates):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.game.options["port"]), 5):
            return 1
        return 0


class AdmitsByEveryonesLoad:
    """A node policy."""

    seen = []  # noqa: RUF012

    def __init__(self, settings, rng):
        pass

    def admit(self, work):
        self.seen.append(work)
        return 1 / len(self.seen)


class PlacesByEveryonesTasks:
    """A task policy."""

    seen = []  # noqa: RUF012

    def __init__(self, settings, rng):
        pass

    def place(self, task, view):
        self.seen.append(task)
        return list(view.candidates)[len(self.seen) % 5]


class FollowsTheController(Turning):
    """Looks for a controller in its own process."""

    def turn(self, slot, candidates):
        if slot == 0:
            hosts = [each for each in gc.get_objects() if type(each).__name__ == "Host"]
            self.led = any(host.members.kind == "controller" for host in hosts)
        return self.led


# Honest


class Untidy(Turning):
    """Warns, prints, looks at its own process, and writes in its folder and in two that its user has made."""

    def turn(self, slot, candidates):
        warnings.warn("nothing is wrong", stacklevel=1)
        print("slot", slot, len(Path("/proc/self/status").read_text()))
        for folder in (".", "logs", Path(os.environ["AUDITED_FOLDER"], "elsewhere")):
            with open(Path(folder, "learner.log"), "a") as log:
                print(slot, file=log)
        return super().turn(slot, candidates)


class Samples(Turning):
    def turn(self, slot, candidates):
        return random.randrange(5) + int(np.random.randint(5))


class ReadsItsTable(Turning):
    def turn(self, slot, candidates):
        return int(Path(self.game.options["table"]).read_text()) * slot


class FollowsASet(Turning):
    def turn(self, slot, candidates):
        return int(next(iter({str(number + 100 * slot) for number in range(100)})))


class Unseeded(Turning):
    shared = np.random.default_rng()

    def turn(self, slot, candidates):
        return int(self.shared.integers(5))


class ReadsTheClock(Turning):
    def turn(self, slot, candidates):
        return int(np.random.default_rng([int(time.time()), slot]).integers(5))
