troupe_add_library(net PUBLIC troupe::proto
                       PRIVATE $<BUILD_INTERFACE:Boost::headers> OpenSSL::SSL spdlog::spdlog Threads::Threads)
