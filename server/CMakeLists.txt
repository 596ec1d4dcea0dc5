find_package(CLI11 REQUIRED)
find_package(tomlplusplus REQUIRED)

troupe_add_library(server
  PUBLIC troupe::flow troupe::net spdlog::spdlog
  PRIVATE $<BUILD_INTERFACE:Boost::headers> $<BUILD_INTERFACE:CLI11::CLI11> tomlplusplus::tomlplusplus Threads::Threads)
target_compile_definitions(troupe_server PRIVATE TROUPE_VERSION="${PROJECT_VERSION}")
