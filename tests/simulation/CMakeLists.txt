troupe_add_tests(simulation LINK troupe::testing Boost::headers INTERNALS server)
