# The CUDA kernels and their bindings, built by the C++ compiler over host/cuda_runtime.h.
# It needs torch's headers, so only a request for the target builds it: see tools/cuda-check.
set(PYAAN_TORCH_DIR "" CACHE PATH "The folder of the installed torch package")
if(NOT PYAAN_TORCH_DIR)
  return()
endif()

file(GLOB kernels CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/csrc/cuda/*.cu)
file(GLOB bindings CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/csrc/torch/*cuda*.cpp)
list(FILTER bindings EXCLUDE REGEX cuda_device.cpp)
set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS -Wno-unknown-pragmas)

add_library(cuda_on_host MODULE EXCLUDE_FROM_ALL host/runner.cpp host/device.cpp ${kernels} ${bindings})
set_target_properties(cuda_on_host PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_include_directories(cuda_on_host PRIVATE host)
target_include_directories(cuda_on_host SYSTEM PRIVATE ${PYAAN_TORCH_DIR}/include)
target_compile_definitions(cuda_on_host PRIVATE TORCH_TARGET_VERSION=0x020a000000000000)
target_link_libraries(cuda_on_host PRIVATE ${PYAAN_TORCH_DIR}/lib/libtorch_cpu.so)
