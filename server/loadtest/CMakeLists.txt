troupe_find_or_skip(boost_json)

troupe_add_library(loadtest PUBLIC troupe::server PRIVATE Boost::json)
troupe_use_internals(troupe_loadtest server)
