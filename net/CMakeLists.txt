troupe_add_library(net PUBLIC troupe::proto PRIVATE $<BUILD_INTERFACE:Boost::headers> spdlog::spdlog Threads::Threads)
