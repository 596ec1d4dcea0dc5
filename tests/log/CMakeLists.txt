troupe_add_tests(log LINK troupe::server INTERNALS server)
