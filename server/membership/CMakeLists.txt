troupe_find_or_skip(CURL 7.87)

troupe_add_library(membership PUBLIC troupe::net PRIVATE spdlog::spdlog CURL::libcurl)
troupe_use_internals(troupe_membership net)
troupe_add_protos(troupe_membership src/node_record.proto src/etcd_gateway.proto IMPORT_DIR src)

add_subdirectory(testing)
