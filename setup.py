"""Builds the two binaries: pyaan._core (no torch) and the torch op library. Metadata is in pyproject.toml."""

import platform
import runpy
from pathlib import Path

import pybind11
from setuptools import Extension, setup
from torch.utils.cpp_extension import BuildExtension, CppExtension

ROOT = Path(__file__).resolve().parent
FLAGS = [
    "-O3",
    "-g0",
    "-std=c++17",
    "-fvisibility=hidden",
    "-ffp-contract=fast",
    "-fno-math-errno",
    "-pthread",
]
# On Arm the baseline already has NEON.
INSTRUCTION_SETS = {"baseline": []}
if platform.machine() in ("x86_64", "AMD64"):
    INSTRUCTION_SETS |= {"avx2": ["-march=x86-64-v3"], "avx512": ["-march=x86-64-v4"]}


def sources(*folders: str) -> list[str]:
    found = (path for folder in folders for path in (ROOT / "csrc" / folder).rglob("*.cpp"))
    return sorted(str(path.relative_to(ROOT)) for path in found)


class Build(BuildExtension):
    def build_extension(self, extension: Extension) -> None:
        top = Path(self.build_temp)
        for name, flags in INSTRUCTION_SETS.items():
            extension.extra_objects += self.compiler.compile(
                sources("cpu"),
                output_dir=str(top / name),
                include_dirs=[str(ROOT / "csrc")],
                extra_postargs=[*FLAGS, *flags, f"-DPYAAN_ISA={name}"],
            )
        if extension.name == "pyaan._ops":
            runpy.run_path(str(ROOT / "tools/nvcc.py"))["add_cuda"](extension, top / "cuda")
        # The binaries compile csrc/base with different flags, so each has its own folder. ninja decides
        # what is out of date: setuptools would overlook headers and kernels.
        self.build_temp, self.force = str(top / extension.name), True
        try:
            super().build_extension(extension)
        finally:
            self.build_temp = str(top)


extensions = [
    Extension(
        "pyaan._core",
        sources("base", "text", "scbow", "aan", "python"),
        include_dirs=[str(ROOT / "csrc"), pybind11.get_include()],
        extra_compile_args=[*FLAGS],
        extra_link_args=["-pthread"],
        language="c++",
    ),
    CppExtension(
        "pyaan._ops",
        [path for path in sources("base", "torch") if "cuda" not in path],  # tools/nvcc.py adds those
        include_dirs=[str(ROOT / "csrc")],
        # Only the stable ABI of torch 2.10, so that one build loads beside every later release.
        extra_compile_args=[*FLAGS, "-DTORCH_TARGET_VERSION=0x020a000000000000"],
        extra_link_args=["-pthread"],
        py_limited_api=True,
    ),
]

setup(ext_modules=extensions, cmdclass={"build_ext": Build})
