"""Play the offloading job with no folder."""

from contextlib import closing

from edgebed.engines.inline import InlineEngine
from edgebed.jobs.base import Setup
from edgebed.jobs.offloading.job import OffloadingJob
from edgebed.jobs.offloading.parts import parts
from edgebed_channel.radios import open_radio
from edgebed_channel.steps import Replies


def played(scenario, watch=lambda step: None):
    """`watch` sees each step. If it returns indices, those roles do not answer."""

    class Watched(InlineEngine):
        def carry_out(self, job, step):
            silent, replies = watch(step) or [], super().carry_out(job, step)
            outbox = [each.where([sender not in silent for sender in each.sender]) for each in replies.outbox]
            return Replies(outbox, silent)

    job = OffloadingJob(Setup(open_radio(scenario, [scenario.seed])), parts(scenario, [scenario.seed]))
    with closing(Watched([job])) as engine:
        for _ in engine.play():
            pass
    return job


def figures(scenario, watch=lambda step: None):
    job = played(scenario, watch)
    job.measure()
    return job.results()[0].summary["offloading"]
