troupe_add_tests(settings LINK troupe::server INTERNALS server)
