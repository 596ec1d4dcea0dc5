// Everything that a load test uses.
#pragma once

#include <troupe/client.h>
#include <troupe/loadtest/bot.h>
#include <troupe/loadtest/load_test.h>
