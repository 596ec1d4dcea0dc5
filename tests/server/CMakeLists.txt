troupe_add_tests(server LINK troupe_test_support INTERNALS server)
