# Every source, flag and instruction set of pyaan. setup.py builds the package from this; by itself it builds the
# C++ tests and fuzzers:
#   cmake -S . -B build/cpp -G Ninja -DPYAAN_SANITIZE=ON && cmake --build build/cpp && ctest --test-dir build/cpp
cmake_minimum_required(VERSION 3.24)
project(pyaan CXX)

option(PYAAN_PACKAGE "Build pyaan._core and the op library's kernels, in place of the tests" OFF)
option(PYAAN_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(PYAAN_FUZZ "Build the libFuzzer targets (needs clang; implies PYAAN_SANITIZE)" OFF)

set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
# With a signed char, Arm reads text as x86 does.
set(flags -std=c++17 -Wall -Wno-psabi -fvisibility=hidden -ffp-contract=fast -fno-math-errno -fsigned-char)
if(PYAAN_PACKAGE)
  list(APPEND flags -O3 -g0 -DNDEBUG -fwrapv)
else()
  list(APPEND flags -O1 -g1 -Wextra)
endif()
if(PYAAN_SANITIZE OR PYAAN_FUZZ)
  list(APPEND flags -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()
if(PYAAN_FUZZ)
  list(APPEND flags -fsanitize=fuzzer-no-link)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${flags}>")
include_directories(csrc)
find_package(Threads REQUIRED)

# Parsing headers is most of the work, so each folder is compiled as one unit.
function(add_folders target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  foreach(folder ${ARGN})
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS csrc/${folder}/*.cpp)
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${folder})
    target_sources(${target} PRIVATE ${sources})
  endforeach()
endfunction()

add_library(pyaan_cpu STATIC)
add_folders(pyaan_cpu base)
target_link_libraries(pyaan_cpu PUBLIC Threads::Threads)

file(GLOB cpu_kernels CONFIGURE_DEPENDS csrc/cpu/*.cpp)
function(add_instruction_set name)
  add_library(kernels_${name} OBJECT ${cpu_kernels})
  target_compile_definitions(kernels_${name} PRIVATE PYAAN_ISA=${name})
  target_compile_options(kernels_${name} PRIVATE ${ARGN})
  target_sources(pyaan_cpu PRIVATE $<TARGET_OBJECTS:kernels_${name}>)
endfunction()
add_instruction_set(baseline) # On Arm it already has NEON.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_instruction_set(avx2 -march=x86-64-v3)
  add_instruction_set(avx512 -march=x86-64-v4)
endif()

add_library(pyaan_engine STATIC)
add_folders(pyaan_engine text scbow aan)
target_link_libraries(pyaan_engine PUBLIC pyaan_cpu)

file(GLOB cuda_kernels CONFIGURE_DEPENDS csrc/cuda/*.cu)
file(GLOB op_bindings CONFIGURE_DEPENDS csrc/torch/*.cpp)
# Only the stable ABI of torch 2.10, so that one build loads beside every later release.
set(stable_abi -DTORCH_TARGET_VERSION=0x020a000000000000)

if(NOT PYAAN_PACKAGE)
  enable_testing()
  add_subdirectory(tests/native)
  add_subdirectory(tests/cuda)
  return()
endif()

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
pybind11_add_module(_core NO_EXTRAS)
add_folders(_core python)
target_link_libraries(_core PRIVATE pyaan_engine)

add_custom_target(kernels DEPENDS pyaan_cpu)
set(op_archives $<TARGET_FILE:pyaan_cpu>)
if(CMAKE_CUDA_COMPILER)
  # The kernels include no torch header and link the CUDA runtime statically, so the op library loads beside any
  # torch, with or without a driver. torch's CUDAExtension can do neither.
  set(CMAKE_CUDA_ARCHITECTURES OFF) # They come in CMAKE_CUDA_FLAGS.
  enable_language(CUDA)
  find_library(cudart libcudart_static.a HINTS ${CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES} REQUIRED)
  add_library(pyaan_cuda STATIC ${cuda_kernels})
  target_compile_options(pyaan_cuda PRIVATE -O3 -std=c++17 -Xcompiler=-fvisibility=hidden)
  add_dependencies(kernels pyaan_cuda)
  # The last flag keeps this copy of the runtime apart from the one that torch has loaded.
  list(APPEND op_archives $<TARGET_FILE:pyaan_cuda> ${cudart} -ldl -lrt -Wl,--exclude-libs,libcudart_static.a)
else()
  list(FILTER op_bindings EXCLUDE REGEX "cuda[^/]*$")
endif()

# What torch.utils.cpp_extension makes the op library of: its source, and two lists of arguments.
list(TRANSFORM op_bindings REPLACE ".+" "#include \"\\0\"\n")
string(JOIN "" op_source ${op_bindings})
file(GENERATE OUTPUT ops.cpp CONTENT "${op_source}")
file(GENERATE OUTPUT ops.compile CONTENT "${flags};${stable_abi}")
file(GENERATE OUTPUT ops.link CONTENT "${op_archives};-pthread")
