troupe_add_tests(fetch LINK troupe::fetch troupe::testing OpenSSL::SSL)
