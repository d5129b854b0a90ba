"""Adds the CUDA kernels to the op library when nvcc is found. setup.py calls `add_cuda`.

The kernels include no torch header and link the CUDA runtime statically, so the result loads
beside any torch, with or without a driver. torch's CUDAExtension can do neither.

PYAAN_CUDA            0 skips the kernels; 1 makes a missing nvcc an error
TORCH_CUDA_ARCH_LIST  compute capabilities, such as "8.6;9.0+PTX", their names, or "native"
CUDA_HOME             the toolkit to use, ahead of the nvcc on PATH
"""

import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CSRC = Path(__file__).resolve().parent.parent / "csrc"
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
FLAGS = ["-O3", "-std=c++17", "-Xcompiler=-fPIC,-fvisibility=hidden", f"-I{CSRC}"]


def add_cuda(extension, build_dir) -> None:
    """Compile csrc/cuda into `build_dir` and link it into `extension`, if there is an nvcc."""
    if os.environ.get("PYAAN_CUDA") == "0":
        return
    try:
        nvcc = find_nvcc()
        known = subprocess.run([nvcc, "--list-gpu-code"], capture_output=True, text=True).stdout.split()
        flags = gencode_flags(os.environ.get("TORCH_CUDA_ARCH_LIST") or DEFAULT_ARCHITECTURES, known)
    except LookupError as reason:
        if os.environ.get("PYAAN_CUDA") == "1":
            raise SystemExit(f"PYAAN_CUDA=1, but {reason}") from None
        print(f"pyaan: building without CUDA kernels: {reason}")
        return

    objects = compile_kernels([nvcc, *FLAGS, *flags], Path(build_dir))
    extension.extra_objects += objects
    extension.depends += objects
    extension.library_dirs += library_dirs(nvcc)
    extension.libraries += ["cudart_static", "dl", "rt", "pthread"]
    # Keeps this copy of the runtime apart from the one that torch has loaded.
    extension.extra_link_args += ["-Wl,--exclude-libs,libcudart_static.a"]
    extension.sources += sorted(f"csrc/torch/{path.name}" for path in CSRC.glob("torch/*cuda*.cpp"))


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


def compile_kernels(command: list[str], folder: Path) -> list[str]:
    """One object per .cu file, rebuilt when it, a header or the command has changed."""
    folder.mkdir(parents=True, exist_ok=True)
    stamp = folder / "command"
    if not stamp.exists() or stamp.read_text() != repr(command):
        stamp.write_text(repr(command))
    shared_inputs = [stamp, *CSRC.rglob("*.h"), *CSRC.rglob("*.cuh")]

    def compile_one(source: Path) -> str:
        target = folder / f"{source.stem}.o"
        changed = max(path.stat().st_mtime_ns for path in [source, *shared_inputs])
        if not target.exists() or target.stat().st_mtime_ns < changed:
            status = subprocess.run([*command, "-c", str(source), "-o", str(target)]).returncode
            if status != 0:
                raise SystemExit(f"nvcc failed on {source.name}; PYAAN_CUDA=0 builds without it")
        return str(target)

    with ThreadPoolExecutor(int(os.environ.get("MAX_JOBS") or os.cpu_count() or 1)) as pool:
        return list(pool.map(compile_one, sorted((CSRC / "cuda").glob("*.cu"))))


def library_dirs(nvcc: str) -> list[str]:
    """Where nvcc keeps its runtime. Asking it sees through wrapper scripts and split installs."""
    plan = subprocess.run([nvcc, "--dryrun", "-c", "any.cu"], capture_output=True, text=True)
    folders = re.findall(r'-L"?([^"\s]+)', plan.stderr)
    return [folder for folder in folders if Path(folder).name != "stubs"]
