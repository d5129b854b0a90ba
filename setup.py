"""Builds the two binaries: pyaan._core (no torch) and the torch op library. Metadata is in pyproject.toml.

PYAAN_OPS=0  leaves out the op library, so that the build needs no torch
MAX_JOBS     the most compilers to run at once
tools/nvcc.py has the variables for CUDA.
"""

import importlib.util
import os
import platform
import runpy
import sys
from pathlib import Path

import pybind11
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).resolve().parent
Objects = runpy.run_path(str(ROOT / "tools/ninja_build.py"))["Objects"]
add_cuda = runpy.run_path(str(ROOT / "tools/nvcc.py"))["add_cuda"]

FLAGS = [
    "-O3",
    "-g0",
    "-std=c++17",
    "-fvisibility=hidden",
    "-ffp-contract=fast",
    "-fno-math-errno",
    "-fsigned-char",  # as on x86, so that Arm reads text alike
    "-pthread",
    f"-I{ROOT / 'csrc'}",
]
# On Arm the baseline already has NEON.
INSTRUCTION_SETS = {"baseline": []}
if platform.machine() == "x86_64":
    INSTRUCTION_SETS |= {"avx2": ["-march=x86-64-v3"], "avx512": ["-march=x86-64-v4"]}
if sys.platform == "darwin":  # A universal Python would ask for both architectures.
    os.environ.setdefault("ARCHFLAGS", f"-arch {platform.machine()}")


def sources(folder: str) -> list[Path]:
    return sorted((ROOT / "csrc" / folder).rglob("*.cpp"))


def torch_folder() -> Path:
    if (torch := importlib.util.find_spec("torch")) is None:
        raise SystemExit(
            "the op library needs torch's headers: install torch, or leave it out with PYAAN_OPS=0"
        )
    return Path(torch.origin).parent


class Build(build_ext):
    def build_extensions(self) -> None:
        objects, compiler = Objects(Path(self.build_temp)), [*self.compiler.compiler_so_cxx, *FLAGS]
        core, *ops = self.extensions
        headers = [f"-I{folder}" for folder in (pybind11.get_include(), *self.include_dirs)]
        core.extra_objects = [objects.add("python", [*compiler, *headers], *sources("python"))]
        core.extra_objects += [
            objects.add(part, compiler, *sources(part)) for part in ("scbow", "aan", "text")
        ]
        for extension in ops:
            self.add_ops(extension, objects, compiler)

        shared = [objects.add("base", compiler, *sources("base"))]
        for name, flags in INSTRUCTION_SETS.items():
            command = [*compiler, *flags, f"-DPYAAN_ISA={name}"]
            shared += [objects.add(f"{name}/{path.stem}", command, path) for path in sources("cpu")]
        if not objects.compile():
            raise SystemExit("a compiler failed; if it was nvcc, PYAAN_CUDA=0 builds without it")
        for extension in self.extensions:
            extension.extra_objects += shared
        self.force = self.compiler.force = True  # to link: ninja has decided what was out of date
        super().build_extensions()

    def add_ops(self, ops: Extension, objects: Objects, compiler: list[str]) -> None:
        torch = torch_folder()
        ops.library_dirs, ops.libraries = [str(torch / "lib")], ["torch_cpu"]
        has_cuda = add_cuda(ops, objects)
        # Only the stable ABI of torch 2.10, so that one build loads beside every later release.
        command = [*compiler, f"-I{torch / 'include'}", "-DTORCH_TARGET_VERSION=0x020a000000000000"]
        bindings = [path for path in sources("torch") if has_cuda or "cuda" not in path.name]
        ops.extra_objects.append(objects.add("torch", command, *bindings))


LINKED = {"sources": [], "language": "c++", "extra_link_args": ["-pthread"]}
extensions = [Extension("pyaan._core", **LINKED)]
if os.environ.get("PYAAN_OPS") != "0":
    extensions.append(Extension("pyaan._ops", py_limited_api=True, **LINKED))

setup(ext_modules=extensions, cmdclass={"build_ext": Build})
