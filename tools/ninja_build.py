"""Compiles all of a build's sources in one run of ninja, which tracks headers and keeps every core busy."""

import os
import re
import shlex
import subprocess
from pathlib import Path

RULE = """\
rule compile
  command = $compiler -MMD -MF $out.d -c $in -o $out
  description = compiling $out
  depfile = $out.d
  deps = gcc
"""


class Objects:
    def __init__(self, folder: Path) -> None:
        self._folder, self._statements = folder.resolve(), [RULE]

    def add(self, name: str, compiler: list[str], *sources: Path) -> str:
        """Returns the object's path. Several sources become one unit, which parses their headers only once."""
        *earlier, last = sources
        command = shlex.join([*compiler, *(word for path in earlier for word in ("-include", str(path)))])
        self._statements.append(
            f"build {name}.o: compile {_escaped(last)}\n  compiler = {_escaped(command)}\n"
        )
        return str(self._folder / f"{name}.o")

    def compile(self) -> bool:
        self._folder.mkdir(parents=True, exist_ok=True)
        (self._folder / "build.ninja").write_text("".join(self._statements), encoding="utf-8")
        jobs = os.environ.get("MAX_JOBS")
        return subprocess.run(["ninja", *(["-j", jobs] if jobs else [])], cwd=self._folder).returncode == 0


def _escaped(text: object) -> str:
    return re.sub(r"[$ :]", r"$\g<0>", str(text))
