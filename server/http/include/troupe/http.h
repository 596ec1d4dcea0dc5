#pragma once

#include <troupe/http/message.h>
#include <troupe/http/routes.h>
