add_library(typescript-messages STATIC)
troupe_add_protos(typescript-messages peer.proto)

# The server that the tests in clients/typescript/test talk to. `./dev check typescript` runs them.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
troupe_add_program(typescript-peer ${sources} LINK typescript-messages troupe::rooms troupe::cluster)
