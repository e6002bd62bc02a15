cmake_minimum_required(VERSION 3.20)
project(loeve LANGUAGES CXX)

option(LOEVE_THIS_CPU_ONLY "Build one module, for this machine's CPU alone" OFF)
option(LOEVE_UNITY "Compile many files as one unit: faster once, slower after an edit" ON)
option(LOEVE_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
          "from importlib.metadata import distribution as d; print(d('eigency').locate_file('eigency/eigen'))"
  OUTPUT_VARIABLE EIGEN_HEADERS OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)

file(GLOB_RECURSE SOURCES CONFIGURE_DEPENDS cpp/*.cpp)

# Instantiating Eigen's products takes most of a file's compile time, so the mathematics is compiled as one unit.
set_source_files_properties(${SOURCES} PROPERTIES UNITY_GROUP mathematics)
file(GLOB BINDINGS cpp/bindings/*.cpp)
set_source_files_properties(${BINDINGS} PROPERTIES UNITY_GROUP bindings)

# The same sources make one module for each kind of CPU. Further arguments are compiler flags.
function(add_engine variant)
  set(target _engine_${variant})
  pybind11_add_module(${target} NO_EXTRAS ${SOURCES})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${LOEVE_UNITY} UNITY_BUILD_MODE GROUP)
  target_include_directories(${target} PRIVATE cpp)
  target_include_directories(${target} SYSTEM PRIVATE "${EIGEN_HEADERS}")
  target_compile_definitions(${target} PRIVATE LOEVE_MODULE=${target} EIGEN_DONT_PARALLELIZE)
  target_compile_options(${target} PRIVATE ${ARGN})
  target_link_libraries(${target} PRIVATE Threads::Threads)
  if(MSVC)
    target_compile_options(${target} PRIVATE /bigobj)
  else()
    target_compile_options(${target} PRIVATE -Wall -Wextra -ffp-contract=fast -fno-math-errno)
  endif()
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # The parts of -O3 that the kernels need, at half its compile time. The warnings misfire in Eigen's AVX-512 code.
    target_compile_options(${target} PRIVATE -O2 -fpeel-loops -ftree-vectorize -fvect-cost-model=dynamic 
                           -Wno-maybe-uninitialized -Wno-uninitialized -Wno-array-bounds)
  endif()
  if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
    # Otherwise the variants would share Eigen's symbols, and one could run another's instructions.
    target_link_options(${target} PRIVATE "LINKER:--version-script=${CMAKE_SOURCE_DIR}/cpp/bindings/exports.map")
  endif()
  if(LOEVE_SANITIZE)
    target_compile_options(${target} PRIVATE -O1 -UNDEBUG -fsanitize=address,undefined -fno-sanitize-recover=all)
    target_link_options(${target} PRIVATE -fsanitize=address,undefined)
  endif()
  install(TARGETS ${target} DESTINATION loeve)
endfunction()

if(LOEVE_THIS_CPU_ONLY)
  add_engine(baseline -march=native)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT MSVC)
  add_engine(baseline -march=x86-64)
  add_engine(avx2 -march=x86-64 -mavx2 -mfma -mbmi -mbmi2 -mpopcnt)
  add_engine(avx512 -march=x86-64 -mavx2 -mfma -mbmi -mbmi2 -mpopcnt -mavx512f -mavx512dq -mavx512vl -mavx512bw)
else()
  add_engine(baseline)
endif()

# loeve.rpy2 runs the R package's sources.
install(DIRECTORY r/R DESTINATION loeve/r)
install(FILES r/NAMESPACE DESTINATION loeve/r)
