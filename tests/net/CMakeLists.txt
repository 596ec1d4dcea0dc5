troupe_add_tests(net LINK troupe_test_support INTERNALS net)
