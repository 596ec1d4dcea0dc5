find_package(GTest REQUIRED)
find_package(benchmark REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

# A folder with a CMakeLists.txt calls troupe_add_tests itself.
troupe_add_subdirectories(*)

add_custom_target(benchmarks)
file(GLOB benchmarks CONFIGURE_DEPENDS bench/*_bench.cpp)
foreach(source IN LISTS benchmarks)
  troupe_add_benchmark(${source})
endforeach()
