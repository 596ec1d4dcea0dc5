troupe_find_or_skip(prometheus-cpp)
troupe_find_or_skip(boost_json)

troupe_add_library(admin PUBLIC troupe::server PRIVATE troupe::http prometheus-cpp::core Boost::json)
troupe_use_internals(troupe_admin server http)

# Compiles the dashboard's files in.
foreach(type html css js)
  file(READ dashboard/dashboard.${type} ${type})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS dashboard/dashboard.${type})
endforeach()
configure_file(src/assets.cpp.in assets.cpp @ONLY)
target_sources(troupe_admin PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/assets.cpp)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/assets.cpp PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)
