add_subdirectory(game)
troupe_add_tests(admin LINK troupe::admin troupe::http dashboard-messages)
