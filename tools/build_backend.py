"""setuptools' build backend, but building with the torch that is already installed.

pip builds in an isolated environment, into which it would download a second torch of several gigabytes.
The op library uses only torch's stable ABI, so any recent release serves for the build.
"""

import os
import subprocess
import sys

from setuptools.build_meta import *  # noqa: F403

OLDEST_TORCH = (2, 10)


def _installed_torch_folder() -> str | None:
    # -E ignores the variables with which pip hides the real environment.
    script = "from importlib.metadata import distribution as d; t = d('torch'); print(t.version, t.locate_file(''))"
    found = subprocess.run([sys.executable, "-E", "-c", script], capture_output=True, text=True)
    if found.returncode != 0:
        return None
    version, folder = found.stdout.strip().split(" ", 1)
    return folder if tuple(map(int, version.split(".")[:2])) >= OLDEST_TORCH else None


_torch_folder = _installed_torch_folder()
if _torch_folder:
    sys.path.append(_torch_folder)


def get_requires_for_build_wheel(config_settings: object = None) -> list[str]:
    needs_torch = not _torch_folder and os.environ.get("PYAAN_OPS") != "0"
    return ["torch>={}.{}".format(*OLDEST_TORCH)] if needs_torch else []


get_requires_for_build_editable = get_requires_for_build_sdist = get_requires_for_build_wheel
