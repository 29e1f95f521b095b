find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp support/*.cpp)
add_executable(hold-tests ${sources})
target_include_directories(hold-tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(hold-tests PRIVATE hold_keeper GTest::gmock_main)
target_compile_options(hold-tests PRIVATE -O0 -Wall -Wextra)
target_compile_definitions(hold-tests PRIVATE
  HOLD_BIN="${HOLD_BIN}" HOLD_SOURCE="${PROJECT_SOURCE_DIR}")
target_precompile_headers(hold-tests PRIVATE <gmock/gmock.h> <nlohmann/json.hpp> <filesystem>)
add_dependencies(hold-tests hold hold-keeper)
gtest_discover_tests(hold-tests PROPERTIES TIMEOUT 180 DISCOVERY_TIMEOUT 60)
