"""Times the first steps of each training loop, alone or as a rank: `time_steps.py TASK.json THREADS RESULT.json`."""

import json
import statistics
import sys
import time
from pathlib import Path

import torch.distributed as dist
from pyaan.scbow.backends.torch.fit import fit_in_torch

import pyaan
from pyaan.aan.step import NetworkTrainer
from pyaan.runtime import distributed
from pyaan.scbow import train as training
from pyaan.scbow.backends.torch.sgd import SgdTrainer

WARM_UP, STEPS = 4, 16


class EnoughSteps(Exception):
    pass


class Meter:
    """Wraps a loop's step and torch's exchanges."""

    def __init__(self):
        self.seconds, self.bytes = [], 0
        for trainer in (NetworkTrainer, SgdTrainer):
            trainer.step = self.timing(trainer.step)
        dist.all_reduce = self.counting(dist.all_reduce, 0)
        dist.all_gather = self.counting(dist.all_gather, 1)

    def timing(self, step):
        def timed(*arguments):
            if len(self.seconds) == WARM_UP:
                self.bytes = 0
            start = time.perf_counter()
            result = step(*arguments)
            self.seconds.append(time.perf_counter() - start)
            if len(self.seconds) == WARM_UP + STEPS:
                raise EnoughSteps
            return result

        return timed

    def counting(self, exchange, sent):
        def counted(*arguments, **options):
            self.bytes += arguments[sent].nbytes
            return exchange(*arguments, **options)

        return counted

    def measure(self, data, **options):
        self.seconds = []
        try:
            pyaan.train(data, **options)
        except EnoughSteps:
            return {"seconds": statistics.median(self.seconds[WARM_UP:]), "bytes": self.bytes / STEPS}
        raise RuntimeError("training ended too soon")


def main(task_file, threads, result_file):
    task, meter = json.loads(Path(task_file).read_text()), Meter()
    training._choose_trainer = lambda *_, **__: fit_in_torch
    results = {
        name: meter.measure(task["data"], threads=int(threads), **options)
        for name, options in task["runs"].items()
    }
    if distributed.is_main():
        Path(result_file).write_text(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
