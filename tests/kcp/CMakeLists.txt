troupe_add_tests(kcp LINK troupe::server OpenSSL::SSL INTERNALS net)
