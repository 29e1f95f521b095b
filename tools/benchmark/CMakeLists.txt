add_executable(hold-bench bench.cpp keeper.cpp)
target_link_libraries(hold-bench PRIVATE hold_os)
add_executable(hold-bench-payload payload.cpp)
target_link_options(hold-bench-payload PRIVATE LINKER:--as-needed)
target_compile_definitions(hold-bench PRIVATE
  HOLD_BINARY="${HOLD_BIN}/hold" PAYLOAD_BINARY="$<TARGET_FILE:hold-bench-payload>"
  SERVER_BINARY="$<TARGET_FILE:model-server>")
add_dependencies(hold-bench hold hold-keeper hold-bench-payload model-server)
