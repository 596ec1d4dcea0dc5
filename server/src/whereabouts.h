#pragma once

#include <sys/types.h>

#include <cstddef>
#include <span>
#include <string>

namespace troupe::kernel {

// Writes what the calling thread is running, as far as it fits and with no terminator, and returns that length:
// "Scene 'shop', flow shop.Buy/Charge", or "Scene 'shop', handler of shop.Buy" for a handler that is no coroutine.
// A handler's flow path begins with its message type. Outside any Scene or flow it writes nothing. Async-signal-safe.
size_t DescribeThisThread(std::span<char> out) noexcept;

// The same for another thread of this process, which is interrupted with SIGURG to ask it. Empty if it does not answer
// within a moment, as when it blocks that signal.
std::string DescribeThread(pid_t thread);

}  // namespace troupe::kernel
