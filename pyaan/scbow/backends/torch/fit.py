"""SCBow's training in torch, for a GPU or for several processes. It shares the native loops' schedules."""

import dataclasses

from pyaan.runtime import devices, distributed
from pyaan.scbow.adversary.fit import fit_robustly
from pyaan.scbow.adversary.poster import fit_poster
from pyaan.scbow.backends.native import run_epochs
from pyaan.scbow.backends.torch.adversary import GameTrainer, PosterTrainer
from pyaan.scbow.backends.torch.batches import DeviceCorpus
from pyaan.scbow.backends.torch.classifier import Classifier
from pyaan.scbow.backends.torch.sgd import SgdTrainer
from pyaan.scbow.monitor import Monitor
from pyaan.scbow.problem import HeldOut, Problem


def fit_in_torch(problem: Problem, monitor: Monitor) -> HeldOut | None:
    settings = problem.settings
    with devices.training_on(settings.device, settings.threads) as device, distributed.join(device) as ranks:
        _require_agreement(problem, ranks)
        corpus = DeviceCorpus(problem, ranks)

        def classifier(of: Problem) -> Classifier:
            return Classifier(of, corpus, ranks)

        if settings.preset == "paper":
            fit_poster(problem, monitor, lambda of, cells: PosterTrainer(cells, classifier(of)))
            return None
        if problem.sources is not None and settings.adversary != 0:
            return fit_robustly(problem, monitor, lambda game: GameTrainer(game, classifier(game.problem)))
        return run_epochs(SgdTrainer(classifier(problem)), problem, monitor)


def _require_agreement(problem: Problem, ranks: distributed.Ranks) -> None:
    labels, sources, weights = problem.labels, problem.sources, problem.weights
    ranks.agree(
        settings=dataclasses.replace(problem.settings, threads=None, device="cpu", progress=None).as_dict(),
        vocabulary=(weights.word_bytes, weights.row_of_key),
        texts=(problem.examples.offsets, problem.text_weights),
        labels=(labels.classes, labels.codes),
        sources=None if sources is None else (sources.values, sources.codes),
    )
