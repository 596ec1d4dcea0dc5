troupe_add_library(net PUBLIC troupe::proto
                       PRIVATE troupe::flow $<BUILD_INTERFACE:Boost::headers> OpenSSL::SSL spdlog::spdlog Threads::Threads)
