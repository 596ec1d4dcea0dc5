troupe_add_tests(sessions LINK troupe::testing troupe_test_support)
