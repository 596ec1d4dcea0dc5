find_package(CLI11 REQUIRED)
find_package(tomlplusplus REQUIRED)
# libbacktrace comes with GCC's support files, which Clang links against too.
find_path(TROUPE_BACKTRACE_DIR backtrace.h HINTS ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES} PATH_SUFFIXES include REQUIRED)

troupe_add_library(server
  PUBLIC troupe::flow troupe::net spdlog::spdlog
  PRIVATE $<BUILD_INTERFACE:Boost::headers> $<BUILD_INTERFACE:CLI11::CLI11> tomlplusplus::tomlplusplus Threads::Threads
          backtrace)
target_compile_definitions(troupe_server PRIVATE TROUPE_VERSION="${PROJECT_VERSION}")
# Searched last, since GCC's own headers are there.
set_source_files_properties(src/crash.cpp PROPERTIES COMPILE_OPTIONS -idirafter${TROUPE_BACKTRACE_DIR})
