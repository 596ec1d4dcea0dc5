find_package(Boost 1.81 REQUIRED COMPONENTS json)

troupe_add_library(loadtest PUBLIC troupe::server PRIVATE Boost::json)
troupe_use_internals(troupe_loadtest server)
