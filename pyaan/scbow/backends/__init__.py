"""What computes SCBow's epochs: the native engine, or torch for a GPU or several processes."""

from contextlib import AbstractContextManager, nullcontext

from pyaan.data import Column
from pyaan.runtime import devices, distributed
from pyaan.runtime.messages import warn
from pyaan.scbow.backends.native import native_backend
from pyaan.scbow.fit import Backend
from pyaan.scbow.problem import Problem
from pyaan.scbow.recipe import WIDE_ROW
from pyaan.scbow.settings import SCBowSettings


def needs_torch(settings: SCBowSettings) -> bool:
    """Raises for a device that cannot run, so that this is known before the data is read."""
    if settings.device == "cpu" and not distributed.launched():
        return False
    devices.resolve(settings.device)
    return True


def open_backend(
    settings: SCBowSettings, problem: Problem, sources: Column | None
) -> AbstractContextManager[Backend]:
    """It serves any problem with the same texts as this one."""
    if not needs_torch(settings):
        return nullcontext(native_backend)
    if problem.weights.pattern:
        warn(
            "start_from has a sparse table, which only the CPU trains, so each process trains all of it there"
        )
        return nullcontext(native_backend)
    if len(problem.labels.classes) > WIDE_ROW and "dim" in problem.recipe.open:
        warn(
            f"with {len(problem.labels.classes):,} labels, a single process on the CPU trains a sparse table, "
            "which is much smaller and usually more accurate"
        )
    from pyaan.scbow.backends.torch.backend import torch_backend

    return torch_backend(settings, problem, sources)
