if(TROUPE_SANITIZE)
  return() # Snippets are only compiled.
endif()
find_package(Python3 3.11 REQUIRED)

# Gathers the flags that a user of every library gets.
get_property(libraries GLOBAL PROPERTY TROUPE_LIBRARIES)
add_library(snippet_flags INTERFACE)
target_link_libraries(snippet_flags INTERFACE ${libraries})

function(add_snippet_test name page)
  add_test(NAME docs.${name} COMMAND_EXPAND_LISTS
    COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/snippets.py ${page} $<TARGET_FILE:protobuf::protoc>
            ${CMAKE_CXX_COMPILER} "-I$<JOIN:$<TARGET_PROPERTY:snippet_flags,INTERFACE_INCLUDE_DIRECTORIES>,;-I>"
            "-D$<JOIN:$<TARGET_PROPERTY:snippet_flags,INTERFACE_COMPILE_DEFINITIONS>,;-D>")
  set_tests_properties(docs.${name} PROPERTIES TIMEOUT 300)
endfunction()

file(GLOB pages CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/README.md)
file(GLOB_RECURSE manual CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/docs/*.md)
foreach(page IN LISTS pages manual)
  add_snippet_test(${page} ${PROJECT_SOURCE_DIR}/${page})
endforeach()

add_snippet_test(AMistakeIsFoundAtItsLine ${CMAKE_CURRENT_SOURCE_DIR}/broken.md)
set_tests_properties(docs.AMistakeIsFoundAtItsLine PROPERTIES PASS_REGULAR_EXPRESSION "broken.md:14:[^\n]*colour")

add_snippet_test(ARoomsMistakesAreNamed ${CMAKE_CURRENT_SOURCE_DIR}/room_mistakes.md)
set(hooks "method OnJoin\\(Player\\).*method OnLeave\\(.*method OnAdmit\\(")
set(handler "error[^\n]*a room's handler is")
# Compilers report them in different orders.
set_tests_properties(docs.ARoomsMistakesAreNamed PROPERTIES PASS_REGULAR_EXPRESSION
                     "${hooks}.*${handler};${handler}.*${hooks}")
