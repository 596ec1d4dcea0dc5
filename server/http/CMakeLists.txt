troupe_add_library(http PUBLIC troupe::server PRIVATE $<BUILD_INTERFACE:Boost::headers> OpenSSL::Crypto)
troupe_use_internals(troupe_http server)
