import shutil
import subprocess
from pathlib import Path

import pytest


@pytest.mark.slow
@pytest.mark.skipif(not (shutil.which("clang++") and shutil.which("cmake")), reason="needs clang and CMake")
def test_the_fuzzers_find_no_fault_in_the_native_parsers(tmp_path):
    source = Path(__file__).parents[2]
    options = ["-DCMAKE_CXX_COMPILER=clang++", "-DPYAAN_FUZZ=ON"]
    subprocess.run(["cmake", "-S", source, "-B", tmp_path, *options], check=True)
    result = subprocess.run(
        ["cmake", "--build", tmp_path, "--target", "fuzz"], capture_output=True, errors="replace"
    )
    output = result.stdout + result.stderr
    assert result.returncode == 0, output[-5000:]
    assert output.count("number_of_executed_units") == len(list(source.glob("tests/native/fuzz/fuzz_*.cpp")))
