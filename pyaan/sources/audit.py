"""`pyaan.audit`: is a classifier of this data learning the source?"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pyaan.base.settings import whole_number
from pyaan.data.names import Names
from pyaan.sources.texts import read_sourced

if TYPE_CHECKING:
    from pyaan.sources.findings import Audit


def audit(
    data: Any,
    labels: Any = None,
    *,
    source: Any,
    features: int = 15,
    text: Names = "text",
    label: Names = "label",
    encoding: str | None = None,
    **settings: Any,
) -> Audit:
    """Cross-validates SCBow on seen and held-out sources, without and with the adversary.

    Print the result to read it. `features` is how many source-specific features to list, and
    `settings` are those of `train`.
    """
    from pyaan.scbow.settings import SCBowSettings
    from pyaan.scbow.train import require_no_vectors
    from pyaan.sources.study import study

    features = whole_number("features", features, 0)
    checked = SCBowSettings.from_options(settings)
    require_no_vectors(checked, source)
    found = read_sourced(data, labels, source=source, text=text, label=label, encoding=encoding)
    return study(found, checked, features)
