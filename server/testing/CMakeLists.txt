# Only the headers use GoogleTest, so the test program links it and this library does not.
troupe_add_library(testing PUBLIC troupe::server PRIVATE $<BUILD_INTERFACE:Boost::headers>)
troupe_use_internals(troupe_testing server)
