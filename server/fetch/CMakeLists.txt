troupe_find_or_skip(CURL 7.87)

troupe_add_library(fetch PUBLIC troupe::http PRIVATE CURL::libcurl)
troupe_use_internals(troupe_fetch net server http)
