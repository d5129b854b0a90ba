import fasttext
import pytest
from recipes import LABELS, RECIPES, lines


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fasttext")
    for name, count, labels in [("few", 600, 5), ("many", 1200, LABELS), ("test", 200, 7)]:
        (folder / f"{name}.txt").write_text(
            "".join(f"{line}\n" for line in lines(count, labels, count)), "utf-8"
        )
    return folder


@pytest.fixture(scope="session")
def peer_file(folder):
    """Trains with fastText once per recipe, and gives the model's path."""

    def train(name):
        data, settings, quantize = RECIPES[name]
        path = folder / f"{name}.{'ftz' if quantize else 'bin'}"
        if not path.exists():
            settings = {"dim": 11, "lr": 0.5, "epoch": 8, "thread": 1, "verbose": 0} | settings
            model = fasttext.train_supervised(str(folder / f"{data}.txt"), **settings)
            if quantize:
                model.quantize(**quantize)
            model.save_model(str(path))
        return path

    return train
