"""Builds the two binaries from CMakeLists.txt. Metadata is in pyproject.toml.

pyaan._core is a pybind11 module that needs no torch. pyaan._ops is a torch extension, linked to the same kernels.

PYAAN_OPS=0  leaves out the op library, so that the build needs no torch
MAX_JOBS     the most compilers to run at once
tools/nvcc.py has the variables for CUDA.
"""

import os
import platform
import runpy
import subprocess
import sys
from pathlib import Path

import pybind11
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).resolve().parent
WITH_OPS = os.environ.get("PYAAN_OPS") != "0"
extensions = [Extension("pyaan._core", sources=[])]
if WITH_OPS:
    try:
        from torch.utils.cpp_extension import BuildExtension, CppExtension
    except ModuleNotFoundError as error:
        raise SystemExit(f"{error}: install torch, or leave the op library out with PYAAN_OPS=0") from None

    extensions.append(CppExtension("pyaan._ops", [], include_dirs=[str(ROOT / "csrc")], py_limited_api=True))
    extensions[-1].libraries = ["torch_cpu"]  # which has all of the stable ABI
if sys.platform == "darwin":  # A universal Python would ask for both architectures.
    os.environ.setdefault("ARCHFLAGS", f"-arch {platform.machine()}")


class Build(BuildExtension if WITH_OPS else build_ext):
    def build_extensions(self) -> None:
        self.cmake_folder = Path(self.build_temp, "cmake").resolve()
        configure(self.cmake_folder)
        build_target(self.cmake_folder, "kernels")
        self.parallel = os.environ.get("MAX_JOBS") != "1"  # Each extension has one unit that takes long.
        self.force = self.compiler.force = True  # to link: ninja decides what to compile
        super().build_extensions()

    def build_extension(self, extension: Extension) -> None:
        folder, binary = self.cmake_folder, Path(self.get_ext_fullpath(extension.name))
        if extension.name == "pyaan._core":
            build_target(folder, "_core")
            self.mkpath(str(binary.parent))
            self.copy_file(str(folder / binary.name), str(binary), preserve_times=False)
            return
        extension.sources = [str(folder / "ops.cpp")]
        extension.extra_compile_args += (folder / "ops.compile").read_text().split(";")
        extension.extra_link_args += (folder / "ops.link").read_text().split(";")
        super().build_extension(extension)


def configure(folder: Path) -> None:
    options = {
        "PYAAN_PACKAGE": "ON",
        "Python_EXECUTABLE": sys.executable,
        "pybind11_DIR": pybind11.get_cmake_dir(),
    }
    if WITH_OPS:
        options |= runpy.run_path(str(ROOT / "tools/nvcc.py"))["cmake_options"]()
    # The cache would remember the tools of an earlier isolated build, which pip has since deleted.
    (folder / "CMakeCache.txt").unlink(missing_ok=True)
    definitions = [f"-D{name}={value}" for name, value in options.items()]
    subprocess.run(["cmake", "-S", ROOT, "-B", folder, "-G", "Ninja", *definitions], check=True)


def build_target(folder: Path, target: str) -> None:
    jobs = ["--parallel", os.environ["MAX_JOBS"]] if os.environ.get("MAX_JOBS") else []
    if subprocess.run(["cmake", "--build", folder, "--target", target, *jobs]).returncode:
        raise SystemExit("a compiler failed; if it was nvcc, PYAAN_CUDA=0 builds without it")


setup(ext_modules=extensions, cmdclass={"build_ext": Build})
