# GCC before 13 miscompiles coroutines, and it is the default compiler on Debian 12.

# Call before project(). Does nothing if a compiler or a toolchain was chosen.
function(troupe_pick_compiler)
  if(NOT DEFINED CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX} AND NOT DEFINED CMAKE_TOOLCHAIN_FILE)
    find_program(CMAKE_CXX_COMPILER NAMES clang++-19 clang++-20 clang++-21 g++-15 g++-14 g++-13 c++ clang++)
  endif()
endfunction()

function(troupe_check_compiler)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    message(FATAL_ERROR
      "Troupe cannot be used with GCC ${CMAKE_CXX_COMPILER_VERSION}: before version 13, GCC destroys some "
      "temporaries in a co_await expression twice, which corrupts memory. Use GCC 13 or later, or Clang:\n"
      "  sudo apt install clang-19\n"
      "  cmake --fresh -S ${CMAKE_SOURCE_DIR} -B ${CMAKE_BINARY_DIR} -DCMAKE_CXX_COMPILER=clang++-19\n")
  endif()
endfunction()
