"""How long a challenge and a report take."""

import resource

from harness import measured, run_rows


def timed(*arguments):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    usage = measured(*arguments)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu_s = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"{usage.output}{usage.seconds:.1f} s, {cpu_s:.1f} CPU-seconds", flush=True)


def challenge(out):
    timed("challenge", "fictitious", "--set=seed=9001", "--out", out)


def report(out):
    measured("run", "--engine=inline", "--out", out)
    timed("report", out)


if __name__ == "__main__":
    run_rows([challenge, report])
