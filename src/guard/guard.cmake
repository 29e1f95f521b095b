# hold-guard alone needs these. libbpf is linked in, as all else is.
find_program(BPF_COMPILER clang)
find_package(PkgConfig)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(BPF libbpf>=1.0)
endif()
if(NOT BPF_COMPILER OR NOT BPF_FOUND)
  message(WARNING "hold-guard is left out: it needs clang, pkg-config and libbpf 1.0")
  return()
endif()

set(filter ${CMAKE_CURRENT_BINARY_DIR}/filter.bpf.o)
add_custom_command(OUTPUT ${filter}
  COMMAND ${BPF_COMPILER} -target bpf -O2 -g -ffile-prefix-map=${PROJECT_SOURCE_DIR}=.
    -fdebug-compilation-dir=. ${warnings} ${BPF_CFLAGS} -I${CMAKE_CURRENT_SOURCE_DIR}
    -I/usr/include/${CMAKE_LIBRARY_ARCHITECTURE} -c ${CMAKE_CURRENT_LIST_DIR}/filter.bpf.c -o ${filter}
  DEPENDS guard/filter.bpf.c base/guard_maps.h
  COMMAND_EXPAND_LISTS)

hold_library(guard os)
target_sources(hold_guard PRIVATE ${filter})
set_source_files_properties(${filter} PROPERTIES HEADER_FILE_ONLY ON EXTERNAL_OBJECT OFF)
set_source_files_properties(guard/filter.cpp PROPERTIES OBJECT_DEPENDS ${filter}
  SKIP_UNITY_BUILD_INCLUSION ON COMPILE_DEFINITIONS HOLD_FILTER="${filter}")
target_compile_options(hold_guard PUBLIC -D_GLIBCXX_ASSERTIONS)
target_include_directories(hold_guard SYSTEM PUBLIC ${BPF_INCLUDE_DIRS})
foreach(name ${BPF_STATIC_LIBRARIES})
  find_library(LIBRARY_${name} NAMES lib${name}.a ${name} HINTS ${BPF_STATIC_LIBRARY_DIRS} REQUIRED)
  target_link_libraries(hold_guard PUBLIC ${LIBRARY_${name}})
endforeach()
hold_program(hold-guard guard guard_main.cpp)
