"""Training and prediction with no settings, beside fastText tuned for each set."""

import functools
import statistics

import pytest

from benchmarks import harness
from benchmarks.classify import contenders, sets
from benchmarks.classify.speed import ACCURACY_SLACK

PEER = "fastText"
systems = pytest.mark.parametrize("system", ["pyaan", PEER, "fastText, fastest"])


def pytest_generate_tests(metafunc):
    metafunc.parametrize("race", sets.REAL if metafunc.config.option.data else ["zipf"], indirect=True)


class Race:
    """One data set, and each system's model of it."""

    def __init__(self, name, files, threads):
        self.name, self._files, self._threads = name, files, threads
        self.test = harness.read_table(files.test)
        tuned, faster = sets.TUNED[name]
        self._systems = {
            "pyaan": (contenders.Pyaan, {}),
            PEER: (contenders.FastText, tuned),
            "fastText, fastest": (contenders.FastText, tuned | faster),
        }
        self.model = functools.cache(self.train)

    def train(self, system):
        """Up to the first prediction, so that whatever a model leaves until then is paid for."""
        kind, settings = self._systems[system]
        model = kind()
        model.train(self._files.train, self._threads, 0, settings)
        model.predict(contenders.SHORT_TEXT)
        return model

    def accuracy(self, system):
        answers = zip(self.model(system).labels(self.test["text"]), self.test["label"], strict=True)
        return statistics.mean(answer in labels for answer, labels in answers)

    def checked(self, system):
        """The accuracy in percent. A system that falls far behind has a fault, and its time would mean nothing."""
        accuracy = self.accuracy(system)
        assert accuracy > self.accuracy(PEER) - ACCURACY_SLACK
        return {"% right": 100 * accuracy}


@pytest.fixture(scope="module")
def race(request, tmp_path_factory):
    name, options, folder = request.param, request.config.option, tmp_path_factory.mktemp("set")
    files = sets.prepare(sets.raw(options.data, name), folder) if options.data else sets.generate(folder)
    return Race(name, files, options.threads)


@systems
def test_training(benchmark, record, race, system):
    accuracy = race.checked(system)
    benchmark.pedantic(race.train, [system], rounds=9 if system == "pyaan" else 3)
    record(f"training on {race.name}", system, **accuracy)


@systems
def test_predicting_a_batch(benchmark, record, race, system):
    accuracy = race.checked(system)
    benchmark(race.model(system).predict, race.test["text"])
    record(f"predicting {race.name}'s {len(race.test['text']):,} test texts", system, **accuracy)


@systems
def test_predicting_one_text(benchmark, record, race, system):
    accuracy = race.checked(system)
    benchmark(race.model(system).predict, contenders.SHORT_TEXT)
    record(f"predicting one short text, after {race.name}", system, **accuracy)
