"""Sets torch and the ranks up for SCBow."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager

from pyaan.data import Column
from pyaan.runtime import devices, distributed
from pyaan.scbow.backends.torch.adam import TorchAdam
from pyaan.scbow.backends.torch.batches import DeviceCorpus
from pyaan.scbow.backends.torch.classifier import Classifier
from pyaan.scbow.backends.torch.sgd import TorchSgd
from pyaan.scbow.fit import Backend
from pyaan.scbow.problem import Problem
from pyaan.scbow.settings import SCBowSettings


@contextmanager
def torch_backend(settings: SCBowSettings, problem: Problem, sources: Column | None) -> Iterator[Backend]:
    with devices.training_on(settings.device, settings.threads) as device, distributed.join(device) as ranks:
        ranks.agree(
            settings=dataclasses.replace(settings, threads=None, device="cpu", progress=None).as_dict(),
            vocabulary=(problem.weights.word_bytes, problem.weights.row_of_key),
            texts=(problem.examples.offsets, problem.text_weights),
            labels=(problem.labels.classes, problem.labels.codes),
            sources=None if sources is None else (sources.values, sources.codes),
        )
        corpus, trainer = (
            DeviceCorpus(problem, ranks),
            TorchAdam if problem.recipe.optimizer == "adam" else TorchSgd,
        )
        yield lambda run: trainer(Classifier(run, corpus, ranks))
