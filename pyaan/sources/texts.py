"""Texts with one label and one source each, held in memory, as `split` and `audit` need them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyaan.data.columns import Column
from pyaan.data.dataset import open_dataset
from pyaan.data.labels import gather_labels
from pyaan.data.names import Names, named
from pyaan.errors import DataError, SettingsError
from pyaan.runtime.messages import counted, warn
from pyaan.scbow.adversary.source_groups import source_codes

Table = dict[str, list[Any]]


@dataclass(frozen=True, eq=False)
class SourcedTexts:
    name: str  # of the data, for messages
    texts: list[str]
    labels: NDArray[np.int32]  # indices into classes
    sources: NDArray[np.int32]  # indices into source_names
    rows: NDArray[np.intp]  # where each text stood in the data
    classes: list[Any]
    source_names: list[Any]
    paths: list[str]  # of the files that were read

    def table(self, chosen: NDArray[np.intp]) -> Table:
        """The chosen texts as columns, which `train` and `evaluate` take as they are."""
        return {
            "text": [self.texts[index] for index in chosen.tolist()],
            "label": [self.classes[code] for code in self.labels[chosen].tolist()],
            "source": [self.source_names[code] for code in self.sources[chosen].tolist()],
            "row": self.rows[chosen].tolist(),
        }


def read_sourced(
    data: Any, labels: Any, *, source: Any, text: Names, label: Names, encoding: str | None
) -> SourcedTexts:
    """Leaves out, with a warning, rows that lack a label or a source, and repeats of a text."""
    if source is None:
        raise SettingsError("source must name a column, or hold each text's source")
    columns = {"label": named(label) if labels is None else labels, "source": source}
    dataset = open_dataset(data, text=text, columns=columns, encoding=encoding)
    texts: list[str] = []
    parts: dict[str, list[Column]] = {role: [] for role in columns}
    for chunk in dataset.chunks():
        texts += chunk.texts.tolist()
        for role, part in parts.items():
            part.append(chunk.columns[role])

    found = gather_labels(parts["label"], name=label, where=dataset.name)
    if found.multilabel:
        raise DataError(
            f"{dataset.name} has several labels per text, and sources are compared on one: pass one "
            "label per text, such as whether it has the label that you care about"
        )
    column = Column.concatenate(parts["source"])
    sources = source_codes(column, dataset.name)
    usable = found.labelled & (sources >= 0)
    if not usable.any():
        raise DataError(f"no labelled text in {dataset.name} has a source")
    if missing := int(np.count_nonzero(found.labelled & ~usable)):
        warn(f"left out {counted(missing, 'text')} of {dataset.name} with no source")

    # A text on both sides of a split would be scored from memory.
    first_row = {texts[row]: row for row in reversed(np.flatnonzero(usable).tolist())}
    rows = np.sort(np.fromiter(first_row.values(), np.intp))
    if (repeats := int(usable.sum()) - len(rows)) > len(rows) / 100:
        warn(f"left out {counted(repeats, 'repeated text')} of {dataset.name}")
    classes, label_codes = _recoded(found.classes, found.first[rows])
    if len(classes) < 2:
        raise DataError(f"the distinct texts of {dataset.name} that have a source are all of one class")
    names, codes = _recoded(column.values, sources[rows])
    kept = [texts[row] for row in rows.tolist()]
    return SourcedTexts(dataset.name, kept, label_codes, codes, rows, classes, names, dataset.paths)


def _recoded(values: list[Any], codes: NDArray[np.int32]) -> tuple[list[Any], NDArray[np.int32]]:
    used, codes = np.unique(codes, return_inverse=True)  # type: ignore[assignment]
    return [values[code] for code in used.tolist()], codes.astype(np.int32)
