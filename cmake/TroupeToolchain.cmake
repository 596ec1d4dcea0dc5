# Settings for a build of Troupe itself. A project that embeds Troupe keeps its own.

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Paths relative to the checkout let every clone share one cache.
find_program(TROUPE_CCACHE ccache)
if(TROUPE_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${TROUPE_CCACHE})
endif()

include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=lld TROUPE_HAVE_LLD)
if(TROUPE_HAVE_LLD)
  add_link_options(-fuse-ld=lld)
endif()

# Line tables are enough for stack traces and profiles, and cost little to compile.
add_compile_options($<$<CONFIG:Release>:-g1>)
add_link_options(LINKER:--build-id=sha1)

if(TROUPE_SANITIZE)
  add_compile_options(-fsanitize=${TROUPE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${TROUPE_SANITIZE})
else()
  # A small message is mostly calls into protobuf and malloc, so they are made as direct as can be: see "Linking for
  # speed" in docs/performance.md. A sanitizer brings a malloc of its own.
  add_compile_options(-fno-plt)
  option(Protobuf_USE_STATIC_LIBS "Link protobuf statically" ON)
  set(TROUPE_SAMPLE_MALLOC tcmalloc_minimal CACHE STRING "The allocator that the sample servers link; empty for libc's")
endif()
