troupe_add_tests(transports LINK troupe::server OpenSSL::SSL INTERNALS net)
