add_library(arena-messages STATIC)
troupe_add_protos(arena-messages arena.proto)

# The game is a library, so that tests/arena can run it in a simulation.
add_library(arena-game STATIC arena.cpp physics.cpp)
target_include_directories(arena-game PUBLIC .)
target_link_libraries(arena-game PUBLIC arena-messages troupe::rooms)
troupe_enable_warnings(arena-game)

troupe_add_program(arena-server server.cpp page.cpp LINK arena-game troupe::admin troupe::http ${TROUPE_SAMPLE_MALLOC})
set_property(SOURCE page.cpp PROPERTY COMPILE_DEFINITIONS ARENA_PAGE_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/web/dist")

troupe_add_program(arena-bots bots.cpp LINK arena-game troupe::loadtest)
