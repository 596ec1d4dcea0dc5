# Each program is a library and a main.cpp, so that tests can run the same code in the simulation.
function(mmo_add_library folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(mmo_${folder} STATIC ${sources})
  target_include_directories(mmo_${folder} PUBLIC .)
  target_link_libraries(mmo_${folder} PUBLIC ${ARGN})
  troupe_enable_warnings(mmo_${folder})
endfunction()

mmo_add_library(common troupe::server OpenSSL::Crypto)
troupe_add_protos(mmo_common world.proto economy.proto)
mmo_add_library(server mmo_common troupe::state troupe::persistence troupe::pubsub troupe::calendar)
mmo_add_library(bots mmo_common troupe::state)
mmo_add_library(audit mmo_server)

troupe_add_program(mmo-server server/main.cpp LINK mmo_server troupe::admin troupe::cluster ${TROUPE_SAMPLE_MALLOC})
troupe_add_program(mmo-bots bots/main.cpp LINK mmo_bots troupe::loadtest)
troupe_add_program(mmo-audit audit/main.cpp LINK mmo_audit)
