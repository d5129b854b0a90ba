"""`pyaan.train` for the AAN: from the arguments to a trained model."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from pyaan.aan.checkpoint import Checkpoint
from pyaan.aan.corpus import GivenData, TrainingData, read_training_data
from pyaan.aan.model import AAN
from pyaan.aan.recipe import AANRecipe, choose_recipe
from pyaan.aan.settings import AANSettings
from pyaan.aan.stages import Stages
from pyaan.aan.task import Task
from pyaan.base.model_file import Tensors
from pyaan.data.labels import match_labels
from pyaan.ops.library import threads_to_ops
from pyaan.runtime import devices, distributed
from pyaan.runtime.atomic import check_writable
from pyaan.runtime.machine import require_memory
from pyaan.runtime.progress import Progress


def train_aan(data: Any, labels: Any = None, **options: Any) -> AAN:
    return fit(*prepare(data, labels, **options))


def fit(
    training_data: TrainingData,
    recipe: AANRecipe,
    settings: AANSettings,
    watch: Callable[[AAN], None] | None = None,
) -> AAN:
    """`watch` sees the model after each stage, for learning curves."""
    described = settings.as_dict() | recipe.as_settings()
    checkpoint = Checkpoint(settings.checkpoint, training_data, described) if settings.checkpoint else None
    with (
        devices.training_on(settings.device, settings.threads) as device,
        threads_to_ops(),
        distributed.join(device) as ranks,
    ):
        saved = checkpoint.load() if checkpoint else None
        ranks.agree(
            vocabulary=training_data.words,
            labels=training_data.labels,
            keywords=training_data.task.keywords,
            settings=[repr(recipe), settings.seed],
            checkpoint=saved and [saved["attempt"], len(saved["history"])],
        )
        stages = Stages(training_data, recipe, settings, ranks)
        if saved:
            stages.restore(saved)
        with Progress("training", sum(stages.stage_steps), settings.progress, " steps") as bar:
            while len(stages.history) < len(stages.stage_steps):
                stages.train_stage(lambda: bar.update(stages.steps_done))
                if checkpoint:
                    checkpoint.save(stages.state())
                if watch and stages.history:  # which is empty when the run starts again
                    watch(_model(training_data, recipe, described, stages.history, stages.result()))
        return _model(training_data, recipe, described, stages.history, stages.result())


def prepare(
    data: Any,
    labels: Any = None,
    *,
    label: Any = None,
    target: Any = None,
    keywords: Any = None,
    unlabeled: Any = None,
    validation: Any = None,
    text: str = "text",
    encoding: str | None = None,
    **options: Any,
) -> tuple[TrainingData, AANRecipe, AANSettings]:
    """Checks the arguments, reads the data and learns its word vectors."""
    settings = AANSettings.from_options(options)
    task = Task.from_arguments(label, labels, target, keywords, unlabeled is not None, encoding)
    recipe = choose_recipe(settings, task.new_domain)
    devices.resolve(settings.device)
    if settings.checkpoint:
        check_writable(settings.checkpoint)
    inputs = GivenData(data, labels, unlabeled, validation, text, encoding)
    # Beside conda's torch, NumPy runs on torch's threads, for which a forked process would wait for ever.
    with devices.training_on(settings.device, settings.threads):
        training_data = read_training_data(inputs, task, recipe, settings)
    step_floats = 2 * recipe.batch_size * training_data.mean_length * (3 * recipe.hidden + recipe.dim)
    require_memory(4 * step_floats, "a training step", "lower batch_size or hidden")
    return training_data, recipe, settings


def _model(
    data: TrainingData,
    recipe: AANRecipe,
    settings: dict[str, Any],
    history: list[dict[str, Any]],
    arrays: Tensors,
) -> AAN:
    classes, unmentioned = data.classes, None
    if settings["unmentioned"] is not None:
        unmentioned = int(match_labels([settings["unmentioned"]], classes)[0])
        if unmentioned < 0:
            classes, unmentioned = [*classes, settings["unmentioned"]], len(classes)
    words = [word.encode() for word in data.words]
    vocabulary = {
        "words": np.frombuffer(b"".join(words), np.uint8),
        "word_offsets": np.cumsum([0, *map(len, words)], dtype=np.int64),
        "word_counts": data.word_counts,
    }
    tensors = {name: np.ascontiguousarray(array) for name, array in (arrays | vocabulary).items()}
    model = AAN(
        classes,
        settings,
        history,
        data.task,
        data.rules,
        recipe.pooling,
        data.keyword_matches,
        unmentioned,
        tensors,
    )
    model.threads = settings["threads"]
    return model
