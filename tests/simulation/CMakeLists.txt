troupe_add_tests(simulation LINK troupe::testing INTERNALS server)
