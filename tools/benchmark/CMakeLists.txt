add_executable(hold-bench bench.cpp peers.cpp plot.cpp scale.cpp keeper.cpp)
target_link_libraries(hold-bench PRIVATE hold_format)
set_target_properties(hold-bench PROPERTIES UNITY_BUILD ON)
add_executable(hold-bench-payload payload.cpp)
target_link_options(hold-bench-payload PRIVATE LINKER:--as-needed)
target_compile_definitions(hold-bench PRIVATE
  HOLD_BINARY="${HOLD_BIN}/hold" PAYLOAD_BINARY="$<TARGET_FILE:hold-bench-payload>"
  SERVER_BINARY="$<TARGET_FILE:model-server>"
  POLLING_CLIENT="${PROJECT_SOURCE_DIR}/tests/support/bin/polling-hold")
add_dependencies(hold-bench hold hold-keeper hold-bench-payload model-server)
