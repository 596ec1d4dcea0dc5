# Copy this folder to start a game. It uses an installed Troupe, or fetches one if given -DTROUPE_GIT_URL=...
cmake_minimum_required(VERSION 3.25)

# GCC before 13 miscompiles coroutines, so prefer another compiler unless one was chosen.
if(NOT DEFINED CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX} AND NOT DEFINED CMAKE_TOOLCHAIN_FILE)
  find_program(CMAKE_CXX_COMPILER NAMES clang++-19 clang++-20 clang++-21 g++-15 g++-14 g++-13 c++ clang++)
endif()
set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build")
project(Starter LANGUAGES CXX)

set(TROUPE_GIT_URL "" CACHE STRING "A git repository to fetch Troupe from")
set(TROUPE_GIT_TAG main CACHE STRING "The tag or commit to fetch")
if(TROUPE_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(Troupe GIT_REPOSITORY ${TROUPE_GIT_URL} GIT_TAG ${TROUPE_GIT_TAG})
  FetchContent_MakeAvailable(Troupe)
elseif(NOT TARGET troupe::server)
  find_package(Troupe 0.1 REQUIRED)
endif()

add_library(starter-messages STATIC)
troupe_add_protos(starter-messages game.proto)

add_executable(starter-server server.cpp)
target_link_libraries(starter-server PRIVATE starter-messages troupe::server troupe::admin)

add_executable(starter-client client.cpp)
target_link_libraries(starter-client PRIVATE starter-messages troupe::server)
