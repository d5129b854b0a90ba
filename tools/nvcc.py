"""Finds nvcc and the architectures to build for. setup.py calls `cmake_options`.

PYAAN_CUDA            0 skips the kernels; 1 makes a missing nvcc an error
TORCH_CUDA_ARCH_LIST  compute capabilities, such as "8.6;9.0+PTX", their names, or "native"
CUDA_HOME             the toolkit to use, ahead of the nvcc on PATH
"""

import os
import re
import shutil
import subprocess

DEFAULT_ARCHITECTURES = "7.5;8.0;9.0+PTX"
NAMED_ARCHITECTURES = {
    "Maxwell": "5.0;5.2+PTX",
    "Pascal": "6.0;6.1+PTX",
    "Volta+Tegra": "7.2",
    "Volta": "7.0+PTX",
    "Turing": "7.5+PTX",
    "Ampere+Tegra": "8.7",
    "Ampere": "8.0;8.6+PTX",
    "Ada": "8.9+PTX",
    "Hopper": "9.0+PTX",
    "Blackwell+Tegra": "11.0",
    "Blackwell": "10.0;10.3;12.0;12.1+PTX",
}
OLDEST_TOOLKIT = (11, 8)  # the first with sm_90 and cudaLaunchKernelEx


def cmake_options() -> dict[str, str]:
    """Empty without an nvcc."""
    if os.environ.get("PYAAN_CUDA") == "0":
        return {}
    try:
        nvcc = find_nvcc()
        known = subprocess.run([nvcc, "--list-gpu-code"], capture_output=True, text=True).stdout.split()
        flags = gencode_flags(os.environ.get("TORCH_CUDA_ARCH_LIST") or DEFAULT_ARCHITECTURES, known)
    except LookupError as reason:
        if os.environ.get("PYAAN_CUDA") == "1":
            raise SystemExit(f"PYAAN_CUDA=1, but {reason}") from None
        print(f"pyaan: building without CUDA kernels: {reason}")
        return {}
    return {"CMAKE_CUDA_COMPILER": nvcc, "CMAKE_CUDA_FLAGS": " ".join(flags)}


def find_nvcc() -> str:
    home = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH")
    folders = [f"{home}/bin"] if home else []
    folders += [*os.get_exec_path(), "/usr/local/cuda/bin"]
    nvcc = shutil.which("nvcc", path=os.pathsep.join(folders))
    if nvcc is None:
        raise LookupError("nvcc is not in CUDA_HOME, on PATH or in /usr/local/cuda")
    banner = subprocess.run([nvcc, "--version"], capture_output=True, text=True).stdout
    release = re.search(r"release (\d+)\.(\d+)", banner)
    if release is None or tuple(map(int, release.groups())) < OLDEST_TOOLKIT:
        raise LookupError("{} is not from CUDA {}.{} or newer".format(nvcc, *OLDEST_TOOLKIT))
    return nvcc


def gencode_flags(architectures: str, known: list[str]) -> list[str]:
    """nvcc's flags for a list in the syntax of TORCH_CUDA_ARCH_LIST. `known` is what this nvcc can build.

    Containers set one list for every package, so an entry that is too old or too new is only left out.
    """
    if architectures.strip() == "native":
        return ["-arch=native"]
    spelled_out = re.sub(
        r"[A-Z]\w+(\+Tegra)?", lambda name: NAMED_ARCHITECTURES.get(name[0], name[0]), architectures
    )
    flags = []
    for entry in re.findall(r"[^;,\s]+", spelled_out):
        match = re.fullmatch(r"(\d+)\.(\d[af]?)(\+PTX)?", entry)
        if match is None:
            raise SystemExit(f"TORCH_CUDA_ARCH_LIST: expected entries like 9.0+PTX, got {entry!r}")
        number = match[1] + match[2]
        if f"sm_{number.rstrip('af')}" not in known:
            print(f"pyaan: this nvcc cannot build for sm_{number}, which is left out")
            continue
        flags.append(f"-gencode=arch=compute_{number},code=sm_{number}")
        if match[3]:
            flags.append(f"-gencode=arch=compute_{number},code=compute_{number}")
    if not flags:
        raise LookupError(f"this nvcc can build for none of TORCH_CUDA_ARCH_LIST={architectures}")
    return list(dict.fromkeys(flags))
