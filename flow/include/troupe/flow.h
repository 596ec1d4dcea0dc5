// Coroutines with an exactly specified order of execution. docs/flow.md describes the model.
#pragma once

#include <troupe/flow/bind.h>
#include <troupe/flow/callback.h>
#include <troupe/flow/clock.h>
#include <troupe/flow/combinators.h>
#include <troupe/flow/errors.h>
#include <troupe/flow/handle.h>
#include <troupe/flow/mutex.h>
#include <troupe/flow/once.h>
#include <troupe/flow/property.h>
#include <troupe/flow/root.h>
#include <troupe/flow/scope.h>
#include <troupe/flow/signal.h>
#include <troupe/flow/subscription.h>
#include <troupe/flow/task.h>
#include <troupe/flow/unique_function.h>
#include <troupe/flow/wait.h>
#include <troupe/flow/waits.h>
#include <troupe/flow/world.h>
