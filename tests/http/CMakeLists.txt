troupe_add_tests(http LINK troupe::http troupe::testing)
