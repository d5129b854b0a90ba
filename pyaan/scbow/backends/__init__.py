"""Where SCBow trains. The poster's recipe can use a GPU or several processes; the others are native."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from pyaan.runtime import devices, distributed
from pyaan.runtime.messages import warn
from pyaan.scbow.backends.native import native_backend
from pyaan.scbow.corpus import LabelledCorpus
from pyaan.scbow.fit import Backend
from pyaan.scbow.settings import SCBowSettings


def needs_torch(settings: SCBowSettings) -> bool:
    """Raises for a device that cannot run, so that this is known before the data is read."""
    if settings.preset != "paper":
        if settings.device != "cpu":
            warn(
                f'this model trains more quickly on the CPU, which it uses in place of device="{settings.device}"'
            )
        return False
    if settings.device == "cpu" and not distributed.launched():
        return False
    devices.resolve(settings.device)
    return True


@contextmanager
def open_backend(settings: SCBowSettings, in_torch: bool) -> Iterator[tuple[Backend, distributed.Ranks]]:
    if not in_torch:
        with distributed.join() as ranks:
            yield native_backend, ranks
        return
    from pyaan.scbow.backends.torch.trainer import TorchAdam

    with devices.training_on(settings.device, settings.threads) as device, distributed.join(device) as ranks:
        yield partial(TorchAdam, ranks), ranks


def agree_on_data(ranks: distributed.Ranks, settings: SCBowSettings, corpus: LabelledCorpus) -> None:
    _, offsets, hashes = corpus.texts.word_ids()
    ranks.agree(
        settings=settings.as_dict() | {"threads": None, "device": None, "progress": None},
        vocabulary=hashes,
        texts=(offsets, corpus.text_weights),
        labels=(corpus.labels.classes, corpus.labels.codes),
        sources=None if corpus.sources is None else (corpus.sources.values, corpus.sources.codes),
    )
