troupe_add_tests(flow LINK troupe::flow)
# TestWorld is header-only, and linking troupe::testing would build the whole server.
target_include_directories(test-flow PRIVATE ${PROJECT_SOURCE_DIR}/server/testing/include)
target_sources(test-flow PRIVATE trace/random_flows.cpp)

# The same random flows and the same library, built without and with optimisation, must give the same trace.
get_target_property(library_sources troupe_flow SOURCES)
get_target_property(library_options troupe_flow COMPILE_OPTIONS)
foreach(level O0 O2)
  set(target flow-trace-${level})
  add_executable(${target} trace/main.cpp trace/random_flows.cpp ${library_sources})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_compile_features(${target} PRIVATE cxx_std_20)
  target_compile_options(${target} PRIVATE ${library_options} -${level} -g0)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/flow/include)
  target_link_libraries(${target} PRIVATE Threads::Threads)
  set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endforeach()
add_test(NAME flow.UnoptimisedAndOptimisedBuildsGiveTheSameTrace
         COMMAND ${CMAKE_COMMAND} -DFIRST=$<TARGET_FILE:flow-trace-O0> -DSECOND=$<TARGET_FILE:flow-trace-O2>
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/trace/compare.cmake)

# Not built by default. It gives the trace program's main() a compile command of its own, for the linter.
add_library(flow-trace-main OBJECT EXCLUDE_FROM_ALL trace/main.cpp)
target_link_libraries(flow-trace-main PRIVATE troupe::flow)
