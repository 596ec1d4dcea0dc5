troupe_add_tests(crash LINK troupe::server INTERNALS server)
