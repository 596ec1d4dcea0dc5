# For `./dev check soak`, which loads it into programs that have AddressSanitizer.
add_library(heap-probe MODULE EXCLUDE_FROM_ALL heap_probe.cpp)
set_target_properties(heap-probe PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_compile_options(heap-probe PRIVATE -fno-sanitize=all)
target_link_options(heap-probe PRIVATE -fno-sanitize=all)
troupe_enable_warnings(heap-probe)
