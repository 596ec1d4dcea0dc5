troupe_add_tests(loadtest LINK troupe::loadtest INTERNALS loadtest)
