add_library(echo-messages STATIC)
troupe_add_protos(echo-messages echo.proto)

troupe_add_program(echo-server server.cpp LINK echo-messages troupe::admin ${TROUPE_SAMPLE_MALLOC})
troupe_add_program(echo-bots bots.cpp LINK echo-messages troupe::loadtest)
