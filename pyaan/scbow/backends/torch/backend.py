"""Sets torch and the ranks up for SCBow."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager

from pyaan.data import Column
from pyaan.runtime import devices, distributed
from pyaan.runtime.messages import warn
from pyaan.scbow.backends.torch.adam import TorchAdam
from pyaan.scbow.backends.torch.batches import DeviceCorpus
from pyaan.scbow.backends.torch.classifier import Classifier
from pyaan.scbow.backends.torch.sgd import NATIVE_BATCH, TorchSgd
from pyaan.scbow.fit import Backend
from pyaan.scbow.problem import Problem
from pyaan.scbow.settings import SCBowSettings

# In weights touched. One core's native loop gets through the first while torch and CUDA start, and through the
# second while the host launches one step's kernels.
_SMALL_TRAINING, _SMALL_STEP = 1e9, 2e6


@contextmanager
def torch_backend(settings: SCBowSettings, problem: Problem, sources: Column | None) -> Iterator[Backend]:
    if settings.device != "cpu" and (reason := _why_the_cpu_is_quicker(problem)):
        warn(f'device="cpu" would be quicker than device="{settings.device}": {reason}')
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


def _why_the_cpu_is_quicker(problem: Problem) -> str | None:
    recipe, weights, texts = problem.recipe, problem.weights, len(problem.examples)
    row = max(weights.width, 16)  # a narrower one still costs a cache line
    per_text = len(problem.examples.rows) / texts * row + (
        0 if weights.output is None else weights.output.size
    )
    if recipe.optimizer == "sgd" and recipe.pooling != "idf" and NATIVE_BATCH * per_text < _SMALL_STEP:
        return f'preset="fasttext" takes at most {NATIVE_BATCH} texts a step, too few to keep a GPU busy'
    if recipe.epochs * texts * per_text < _SMALL_TRAINING:
        return f"{texts:,} texts of this size train in less time than a GPU takes to start"
    return None
