troupe_add_library(proto PUBLIC protobuf::libprotobuf PRIVATE $<BUILD_INTERFACE:Boost::headers>)
