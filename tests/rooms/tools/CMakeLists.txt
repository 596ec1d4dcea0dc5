# For `./dev check rooms`.
troupe_add_program(echo-floor floor.cpp LINK Threads::Threads)
troupe_add_program(empty-rooms empty_rooms.cpp LINK troupe::rooms)
target_include_directories(empty-rooms PRIVATE ${PROJECT_SOURCE_DIR}/tests)
set_target_properties(echo-floor empty-rooms PROPERTIES EXCLUDE_FROM_ALL ON)
