# Every library is used as headers alone, and the C++ runtime is linked in: loading Debian's shared
# libraries would double the cost of a hold. glibc stays shared, for its name services.
add_library(hold_options INTERFACE)
foreach(header boost/process.hpp CLI/App.hpp spdlog/logger.h toml++/toml.h nlohmann/json.hpp)
  string(MAKE_C_IDENTIFIER "${header}" name)
  find_path(INCLUDE_${name} ${header} REQUIRED)
  target_include_directories(hold_options SYSTEM INTERFACE ${INCLUDE_${name}})
endforeach()
target_include_directories(hold_options INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(hold_options INTERFACE Threads::Threads)

set(warnings -Wall -Wextra -Wconversion $<$<BOOL:${HOLD_WERROR}>:-Werror>)

function(hold_compile target)
  target_compile_options(${target} PRIVATE ${warnings} -ffunction-sections -fdata-sections -fno-pie -fno-plt -flto=auto)
  target_compile_definitions(${target} PRIVATE HOLD_VERSION="${PROJECT_VERSION}")
endfunction()

# A folder is one library, and uses only those of the rows below its own.
function(hold_library name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "_main\\.cpp$")
  add_library(hold_${name} STATIC ${sources})
  list(TRANSFORM ARGN PREPEND hold_)
  target_link_libraries(hold_${name} PUBLIC ${ARGN})
  hold_compile(hold_${name})
endfunction()

hold_library(cli keeper report)
hold_library(keeper turn)
hold_library(report turn)
hold_library(turn queue claim supervise device history)
foreach(name queue claim supervise device history)
  hold_library(${name} format)
endforeach()
hold_library(format settings)
hold_library(settings os)
hold_library(os base)
hold_library(base options)

target_compile_definitions(hold_os PRIVATE FMT_HEADER_ONLY FMT_USE_FLOAT=0 FMT_USE_DOUBLE=0 FMT_USE_LONG_DOUBLE=0 BOOST_PROCESS_USE_STD_FS)
target_compile_definitions(hold_settings PRIVATE TOML_EXCEPTIONS=0 TOML_ENABLE_FORMATTERS=0)

set(bin ${PROJECT_BINARY_DIR}/bin)
function(hold_program name main)
  add_executable(${name} cli/${main})
  target_link_libraries(${name} PRIVATE hold_cli)
  target_link_options(${name} PRIVATE -static-libstdc++ -static-libgcc -no-pie LINKER:--gc-sections,--as-needed,-z,now,-z,noseparate-code)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${bin})
  hold_compile(${name})
endfunction()

hold_program(hold hold_main.cpp)
hold_program(hold-keeper keeper_main.cpp)
add_custom_command(TARGET hold POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E create_symlink hold ${bin}/gpu-hold
  COMMAND ${CMAKE_COMMAND} -E create_symlink hold ${bin}/npu-hold)
