// Everything that a client or a bot uses.
#pragma once

#include <troupe/flow.h>
#include <troupe/server/client.h>
#include <troupe/server/connect.h>
#include <troupe/server/session.h>
