# troupe_add_protos(target file.proto... [IMPORT_DIR dir])
#
# Compiles the files into the target, and links it to troupe::proto. The target and whatever links to it can include
# "file.pb.h". Imports and header names are relative to IMPORT_DIR, by default the current source directory.
# Troupe's own files, such as "troupe/options.proto", can always be imported.
function(troupe_add_protos target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" IMPORT_DIR "")
  get_filename_component(import_dir "${arg_IMPORT_DIR}" ABSOLUTE BASE_DIR ${CMAKE_CURRENT_SOURCE_DIR})
  set(out_dir ${CMAKE_CURRENT_BINARY_DIR}/${target}.protos)
  set(troupe_dirs "$<TARGET_PROPERTY:troupe::proto,INTERFACE_INCLUDE_DIRECTORIES>")

  foreach(proto IN LISTS arg_UNPARSED_ARGUMENTS)
    get_filename_component(proto ${proto} ABSOLUTE)
    file(RELATIVE_PATH name ${import_dir} ${proto})
    if(name MATCHES "^\\.\\./")
      message(FATAL_ERROR "troupe_add_protos: ${proto} is outside ${import_dir}. Pass its root as IMPORT_DIR.")
    endif()
    string(REGEX REPLACE "\\.proto$" ".pb" stem ${out_dir}/${name})
    cmake_path(GET stem PARENT_PATH stem_dir)
    file(MAKE_DIRECTORY ${stem_dir})
    add_custom_command(
      OUTPUT ${stem}.cc ${stem}.h
      COMMAND protobuf::protoc -I${import_dir} "-I$<JOIN:${troupe_dirs},;-I>" --cpp_out=${out_dir}
              --dependency_out=${stem}.d ${proto}
      DEPENDS ${proto} protobuf::protoc
      DEPFILE ${stem}.d
      COMMENT "Generating C++ from ${name}"
      COMMAND_EXPAND_LISTS VERBATIM)
    target_sources(${target} PRIVATE ${stem}.cc ${stem}.h)
    set_source_files_properties(${stem}.cc PROPERTIES COMPILE_OPTIONS -w)
  endforeach()

  target_include_directories(${target} SYSTEM PUBLIC $<BUILD_INTERFACE:${out_dir}>)
  if(NOT target STREQUAL "troupe_proto")
    # Properties, because target_link_libraries would force its keyword form on the caller.
    set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES troupe::proto)
    set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES troupe::proto)
  endif()
endfunction()
