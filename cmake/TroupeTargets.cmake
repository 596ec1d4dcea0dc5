# The kinds of target in this repository. Sources are globbed, so a new file needs no edit to any list.

# Adds each folder that matches one of the patterns and has a CMakeLists.txt.
function(troupe_add_subdirectories)
  foreach(pattern IN LISTS ARGN)
    file(GLOB lists CONFIGURE_DEPENDS ${pattern}/CMakeLists.txt)
    foreach(list IN LISTS lists)
      cmake_path(GET list PARENT_PATH dir)
      add_subdirectory(${dir})
    endforeach()
  endforeach()
endfunction()

# For a feature that not every game uses. A project that embeds Troupe and lacks the package goes without the feature.
macro(troupe_find_or_skip package)
  if(PROJECT_IS_TOP_LEVEL)
    find_package(${package} ${ARGN} REQUIRED)
  else()
    find_package(${package} ${ARGN} QUIET)
    if(NOT ${package}_FOUND)
      message(STATUS "Troupe: leaving out ${CMAKE_CURRENT_SOURCE_DIR}, which needs ${package}")
      return()
    endif()
  endif()
endmacro()

function(troupe_enable_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wno-missing-field-initializers
                                           $<$<BOOL:${TROUPE_WERROR}>:-Werror>)
  # GCC raises these falsely, in GoogleTest's macros and in optimised standard containers.
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    target_compile_options(${target} PRIVATE -Wno-dangling-else -Wno-dangling-reference -Wno-array-bounds
                                             -Wno-stringop-overflow -Wno-maybe-uninitialized)
  endif()
endfunction()

# troupe_add_library(NAME [PUBLIC libraries...] [PRIVATE libraries...])
#
# The static library troupe_NAME, or troupe::NAME, from src/**.cpp, with the headers and .proto files in include/.
function(troupe_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "PUBLIC;PRIVATE")
  set(target troupe_${name})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
  file(GLOB_RECURSE protos CONFIGURE_DEPENDS include/*.proto)

  add_library(${target} STATIC ${sources})
  add_library(troupe::${name} ALIAS ${target})
  if(NOT PROJECT_IS_TOP_LEVEL AND NOT TROUPE_INSTALL)
    set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON) # A game builds only the libraries that it links.
  endif()
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> PRIVATE src)
  target_link_libraries(${target} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  troupe_enable_warnings(${target})
  set_property(GLOBAL APPEND PROPERTY TROUPE_LIBRARIES ${target})
  if(protos)
    troupe_add_protos(${target} ${protos} IMPORT_DIR include)
  endif()

  if(TROUPE_INSTALL)
    install(TARGETS ${target} EXPORT Troupe INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
    install(DIRECTORY include/ TYPE INCLUDE)
    if(protos)
      install(DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${target}.protos/ TYPE INCLUDE FILES_MATCHING PATTERN *.pb.h)
    endif()
  endif()
endfunction()

# Lets a target include the private headers of the named libraries: troupe_use_internals(troupe_rooms server).
function(troupe_use_internals target)
  foreach(name IN LISTS ARGN)
    target_include_directories(${target} PRIVATE $<TARGET_PROPERTY:troupe_${name},SOURCE_DIR>/src)
  endforeach()
endfunction()

# troupe_add_program(NAME sources... [LINK libraries...])
#
# A program in bin/. A Release build moves its debug information to NAME.debug, where gdb and perf find it.
function(troupe_add_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" LINK)
  add_executable(${name} ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PRIVATE ${arg_LINK})
  troupe_enable_warnings(${name})
  if(CMAKE_BUILD_TYPE STREQUAL "Release")
    set(program $<TARGET_FILE:${name}>)
    add_custom_command(TARGET ${name} POST_BUILD
      COMMAND ${CMAKE_OBJCOPY} --only-keep-debug ${program} ${program}.debug
      COMMAND ${CMAKE_OBJCOPY} --strip-debug --add-gnu-debuglink=${program}.debug ${program}
      VERBATIM)
  endif()
endfunction()

# troupe_add_tests(NAME [LINK libraries...] [INTERNALS names...] [TIMEOUT seconds] [TOGETHER filter])
#
# The GoogleTest program test-NAME, from the .cpp and .proto files in the current folder. It can include any header
# under tests/ by its path from there. The timeout applies to each test. Each runs in a process of its own, except that
# those that match TOGETHER share one, and so whatever server they start.
function(troupe_add_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "TIMEOUT;TOGETHER" "LINK;INTERNALS")
  if(NOT arg_TIMEOUT)
    set(arg_TIMEOUT 120)
  endif()
  set(target test-${name})
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  file(GLOB protos CONFIGURE_DEPENDS *.proto)

  add_executable(${target} ${sources})
  target_link_libraries(${target} PRIVATE ${arg_LINK} GTest::gmock GTest::gtest_main)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_options(${target} PRIVATE -g1 $<$<CONFIG:Release>:-O1>) # Tests are most of the compile time.
  troupe_use_internals(${target} ${arg_INTERNALS})
  troupe_enable_warnings(${target})
  if(protos)
    troupe_add_protos(${target} ${protos})
  endif()
  if(arg_TOGETHER)
    add_test(NAME ${name}.together COMMAND ${target} --gtest_filter=${arg_TOGETHER}
             WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(${name}.together PROPERTIES TIMEOUT ${arg_TIMEOUT})
    set(the_rest TEST_FILTER -${arg_TOGETHER})
  endif()
  gtest_discover_tests(${target} TEST_PREFIX ${name}. DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 ${the_rest}
                       WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} PROPERTIES TIMEOUT ${arg_TIMEOUT})
endfunction()

# bench-NAME from NAME_bench.cpp, and NAME_bench.proto if there is one. It links every Troupe library and Google
# Benchmark, whose main() is used unless the file has its own. Built on request, or by the target `benchmarks`.
function(troupe_add_benchmark source)
  string(REGEX REPLACE ".*/(.*)_bench\\.cpp$" "\\1" name ${source})
  set(target bench-${name})
  get_property(libraries GLOBAL PROPERTY TROUPE_LIBRARIES)
  add_executable(${target} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${target} PRIVATE ${libraries} benchmark::benchmark_main)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  troupe_enable_warnings(${target})
  cmake_path(GET source PARENT_PATH dir)
  file(GLOB proto CONFIGURE_DEPENDS ${dir}/${name}_bench.proto)
  if(proto)
    troupe_add_protos(${target} ${proto} IMPORT_DIR ${dir})
  endif()
  add_dependencies(benchmarks ${target})
endfunction()
