troupe_add_library(net PUBLIC troupe::proto PRIVATE $<BUILD_INTERFACE:Boost::headers> Threads::Threads)
