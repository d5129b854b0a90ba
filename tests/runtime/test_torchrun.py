"""Training in two real processes, which meet on loopback."""

import os
import signal
import socket
import subprocess
import sys
import threading
from datetime import timedelta

import numpy as np
import pytest
import train_on_ranks
from train_on_ranks import FEW_REVIEWS, RUNS

import pyaan
from pyaan.runtime import distributed

ON_LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "OMP_NUM_THREADS": "1"}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return str(probe.getsockname()[1])


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    address = ["--master-addr=127.0.0.1", "--local-addr=127.0.0.1", f"--master-port={free_port()}"]
    command = [*torchrun, *address, train_on_ranks.__file__, folder]
    subprocess.run(command, env=os.environ | ON_LOOPBACK, check=True, timeout=300)
    return folder


@pytest.mark.parametrize("name", RUNS)
def test_two_ranks_reach_one_model_which_only_rank_0_saves(trained, name):
    first, second = (np.load(trained / f"{name}-{rank}.npy") for rank in (0, 1))
    assert np.array_equal(first, second)
    saved = pyaan.load(trained / f"{name}-0.pyaan").predict_proba(RUNS[name][1]["text"])
    np.testing.assert_allclose(saved, first, atol=1e-5)  # NumPy's rounding follows its number of threads.
    assert not (trained / f"{name}-1.pyaan").exists()


@pytest.mark.parametrize("name", RUNS)
def test_two_ranks_are_within_a_point_of_one_process(trained, name):
    data, test, options = RUNS[name]
    alone = pyaan.train(data, threads=1, **options).evaluate(test).accuracy
    assert alone > 0.8
    assert pyaan.load(trained / f"{name}-0.pyaan").evaluate(test).accuracy >= alone - 0.01


def test_the_first_rank_trains_natively_for_all_and_passes_its_error_on(trained):
    assert {path.stem for path in trained.glob("*.trained")} == {"dual-0", "sgd-0", "adam-0", "adam-1"}
    assert all("diverged" in (trained / f"error-{rank}").read_text() for rank in (0, 1))


def test_waiting_ranks_hear_from_the_first_while_it_works(monkeypatch):
    sent, beaten = [], threading.Event()
    monkeypatch.setattr(distributed, "_PATIENCE", timedelta(seconds=0.1))
    monkeypatch.setattr(
        distributed.Ranks, "_from_rank_0", lambda _, value: (sent.append(value), beaten.set())
    )
    assert distributed.Ranks(0, 2, None).from_first(lambda: beaten.wait(30) and "model") == "model"
    assert (sent[0], sent[-1]) == (None, ("model", None))
    monkeypatch.setattr(distributed.Ranks, "_from_rank_0", lambda _, value: sent.pop(0))
    assert distributed.Ranks(1, 2, None).from_first(pytest.fail) == "model"


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    """With no torchrun to stop the survivor, as when the ranks are on different machines."""
    folder = tmp_path_factory.mktemp("faulty")
    pyaan.train(FEW_REVIEWS, seed=1).save(folder / "model.pyaan")
    before = (folder / "model.pyaan").read_bytes()
    group = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
    ranks = [
        subprocess.Popen(
            [sys.executable, train_on_ranks.__file__, folder, "faulty"],
            env=os.environ | ON_LOOPBACK | group | {"RANK": rank},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        for rank in "01"
    ]
    try:
        outputs = [rank.communicate(timeout=120)[0] for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()
    return folder, before, outputs, [rank.returncode for rank in ranks]


def test_ranks_with_different_data_all_say_so(faulty):
    _, _, outputs, _ = faulty
    assert all("rank 1 and rank 0 disagree on the vocabulary" in output for output in outputs)


def test_when_a_rank_dies_the_other_stops_and_the_model_file_is_unharmed(faulty):
    folder, before, outputs, statuses = faulty
    assert statuses == [1, -signal.SIGKILL]
    assert "PyaanError: rank 0 of 2 lost contact with another rank" in outputs[0]
    assert [path.name for path in folder.iterdir()] == ["model.pyaan"]
    assert (folder / "model.pyaan").read_bytes() == before


def test_a_rank_can_opt_out_and_train_alone(monkeypatch, tmp_path):
    for name, value in {"RANK": "1", "WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1"}.items():
        monkeypatch.setenv(name, value)
    assert distributed.launched()
    monkeypatch.setenv("PYAAN_DISTRIBUTED", "0")
    pyaan.train(FEW_REVIEWS).save(tmp_path / "own.pyaan")
    assert (tmp_path / "own.pyaan").exists()
