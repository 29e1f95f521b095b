cmake_minimum_required(VERSION 3.22)
project(hold VERSION 0.3.0 LANGUAGES CXX)

option(HOLD_TESTS "Build the tests and the benchmark" OFF)
option(HOLD_GUARD "Build hold-guard; needs clang, pkg-config and libbpf" ON)
option(HOLD_STATIC "Link all programs but hold-sensor statically; needs libc.a" ON)
option(HOLD_WERROR "Treat warnings as errors" OFF)
option(HOLD_SANITIZE "Build with ASan, UBSan and libFuzzer; needs clang" OFF)

if(HOLD_SANITIZE)
  # The vptr check needs spare descriptors, and a test takes those away.
  # With the function check, clang 14 cannot compile a coroutine.
  add_compile_options(-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all
    -fno-sanitize=vptr,function -gline-tables-only -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
  set(HOLD_STATIC OFF)
endif()
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_package(Threads REQUIRED)

set(HOLD_BIN ${PROJECT_BINARY_DIR}/bin)
add_subdirectory(src)
if(HOLD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(tools/benchmark)
  add_subdirectory(tools/chaos)
  add_subdirectory(tools/replay)
  add_test(NAME Model COMMAND ${PROJECT_SOURCE_DIR}/tools/model/check)
  set_tests_properties(Model PROPERTIES LABELS model)
endif()
