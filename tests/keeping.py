"""Plug-ins that keep a state."""

import numpy as np

import edgebed


class Counting:
    """Its state says who first had it, and for how many slots or tasks it has trained."""

    def __init__(self, settings, rng):
        self.settings, self.count, self.first_owner = settings, 0, int(settings.name.partition("-")[2])

    def tick(self):
        self.settings.log(**{f"{type(self).__name__}.count": self.count, "owner": self.first_owner})
        self.count += self.settings.training

    def state(self):
        return {"count": self.count, "owner": self.first_owner}

    def restore(self, arrays):
        self.count, self.first_owner = int(arrays["count"]), int(arrays["owner"])


class Counter(Counting):
    def act(self, slot, candidates):
        self.tick()
        nodes = np.roll(list(candidates), self.count + self.first_owner)
        return dict.fromkeys(nodes[: self.settings.sizes[0]].tolist(), 1)

    def learn(self, feedback):
        pass


class Other(Counter):
    pass


class Restless(Counter):
    def tick(self):
        self.count += 1


class Growing(Counter):
    """Like an optimiser, it has more arrays once it has trained."""

    def state(self):
        return super().state() | ({"moments": np.ones(3)} if self.count else {})


class Wordy(Counter):
    def state(self):
        return {"mood": "fine"}


class Table(Counter):
    """Its state's shape follows the number of candidates, and its `restore` checks an option."""

    def state(self):
        return super().state() | {"table": np.zeros((self.settings.candidates, self.settings.options.get("width", 1)))}

    def restore(self, arrays):
        super().restore(arrays)
        assert arrays["table"].shape[1] == self.settings.options.get("width", 1), "another width"


class Placer(Counting):
    def place(self, task, view):
        self.tick()
        return edgebed.GROUP if self.count % 2 else edgebed.LOCAL


class Doorman(Counting):
    def hear(self, slot, links):
        self.tick()

    def admit(self, work):
        return (self.count + work.ue) % 3 > 0


class Batched(edgebed.BatchedLearner):
    def __init__(self, game, seeds, ues):
        super().__init__(game, seeds, ues)
        self.planner, self.count = edgebed.Planner(game), np.zeros(len(seeds), int)

    def choose(self, slot, awake):
        for entity, count in enumerate(self.count):
            self.log(entity, count=count)
        self.count += self.game.training
        return self.planner.best(self.game.link_values(np.ones(self.level.shape)), self.usable)

    def state(self, entity):
        return {"count": self.count[entity]}

    def restore(self, entity, arrays):
        self.count[entity] = arrays["count"]


class Hashing(edgebed.GroupingAgent):
    """Any difference in anything that it has ever seen changes its action."""

    memory = 0

    def learn(self, observation, action, reward, next_observation):
        self.game.log(reward=reward)

    def act(self, observation):
        self.memory = remember(self.memory, observation)
        return self.memory % self.actions


def remember(memory, observation):
    return hash((memory, *observation.tolist()))
