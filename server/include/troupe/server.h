// Everything that a server uses.
#pragma once

#include <spdlog/spdlog.h>
#include <troupe/client.h>
#include <troupe/server/group.h>
#include <troupe/server/offload.h>
#include <troupe/server/scene.h>
#include <troupe/server/server.h>
