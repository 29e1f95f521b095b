add_executable(hold-trace trace.cpp)
