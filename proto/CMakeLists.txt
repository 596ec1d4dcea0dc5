troupe_add_library(proto PUBLIC protobuf::libprotobuf)
