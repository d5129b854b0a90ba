# One libFuzzer program per native parser. The target "fuzz" runs each for PYAAN_FUZZ_SECONDS:
#   CXX=clang++ cmake -S . -B build/fuzz -G Ninja -DPYAAN_FUZZ=ON && cmake --build build/fuzz --target fuzz
set(PYAAN_FUZZ_SECONDS 20 CACHE STRING "How long each fuzzer runs")

add_custom_target(fuzz)
file(GLOB fuzzers CONFIGURE_DEPENDS fuzz_*.cpp)
foreach(source ${fuzzers})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} pyaan_engine)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  add_custom_target(run_${name}
    COMMAND ${name} -max_total_time=${PYAAN_FUZZ_SECONDS} -max_len=2048 -len_control=10 -timeout=10 -verbosity=0
            -print_final_stats=1 -dict=${CMAKE_CURRENT_SOURCE_DIR}/text.dict
    USES_TERMINAL)
  add_dependencies(fuzz run_${name})
endforeach()
