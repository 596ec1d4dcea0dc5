// Everything that a game's tests use. It needs GoogleTest.
#pragma once

#include <troupe/server.h>
#include <troupe/testing/sim_client.h>
#include <troupe/testing/simulation.h>
#include <troupe/testing/test_world.h>
