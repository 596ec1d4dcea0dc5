# What several test programs share. Link troupe_test_support, and include "support/NAME.h" and "fixture.pb.h".
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(troupe_test_support STATIC ${sources})
target_link_libraries(troupe_test_support PUBLIC troupe::server)
target_include_directories(troupe_test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_compile_options(troupe_test_support PRIVATE -g1 $<$<CONFIG:Release>:-O1>)
troupe_use_internals(troupe_test_support server)
troupe_enable_warnings(troupe_test_support)
troupe_add_protos(troupe_test_support fixture.proto)
