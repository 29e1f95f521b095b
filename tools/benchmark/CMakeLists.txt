add_executable(hold-bench bench.cpp)
target_link_libraries(hold-bench PRIVATE hold_os)
add_executable(hold-bench-payload payload.cpp)
target_link_options(hold-bench-payload PRIVATE LINKER:--as-needed)
target_compile_definitions(hold-bench PRIVATE
  HOLD_BINARY="${HOLD_BIN}/hold" PAYLOAD_BINARY="$<TARGET_FILE:hold-bench-payload>")
add_dependencies(hold-bench hold hold-bench-payload)
