# The CUDA kernels and their bindings, built by the C++ compiler over host/cuda_runtime.h.
# It needs torch's headers, so only a request for the target builds it: see tools/cuda-check.
set(PYAAN_TORCH_DIR "" CACHE PATH "The folder of the installed torch package")
if(NOT PYAAN_TORCH_DIR)
  return()
endif()

list(FILTER op_bindings INCLUDE REGEX "_cuda.cpp$")
set_source_files_properties(${cuda_kernels} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS -Wno-unknown-pragmas)

add_library(cuda_on_host MODULE EXCLUDE_FROM_ALL host/runner.cpp host/device.cpp ${cuda_kernels} ${op_bindings})
target_include_directories(cuda_on_host PRIVATE host)
target_include_directories(cuda_on_host SYSTEM PRIVATE ${PYAAN_TORCH_DIR}/include)
target_compile_options(cuda_on_host PRIVATE ${stable_abi})
target_link_libraries(cuda_on_host PRIVATE ${PYAAN_TORCH_DIR}/lib/libtorch_cpu.so)
