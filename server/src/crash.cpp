// Nothing here calls malloc or takes a lock of the program's once a signal has come: the crash may be inside either.
// libbacktrace gets its memory from mmap.
#include "crash.h"

#include <backtrace.h>
#include <spdlog/fmt/fmt.h>
#include <sys/prctl.h>
#include <troupe/server/log.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "build_id.h"
#include "whereabouts.h"

namespace troupe::kernel {
namespace {

constexpr std::array kFatalSignals = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS};
constexpr unsigned kSecondsToReport = 20;
constexpr int kMostFrames = 64;

std::array<struct sigaction, NSIG> earlier_actions;
std::array<char, 128> build_id;
backtrace_state* symbols = nullptr;
std::atomic<pid_t> reporting_thread = 0;
std::atomic<int> first_signal = 0;

// Names can hold players' text, so control characters are masked.
template <class... Args>
void PrintLine(fmt::format_string<Args...> format, Args&&... args) {
  std::array<char, 2048> line;
  char* end = fmt::format_to_n(line.data(), line.size() - 1, format, std::forward<Args>(args)...).out;
  std::replace_if(line.data(), end, [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
  *end++ = '\n';
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), end - line.data());
}

void IgnoreError(void* /*data*/, const char* /*message*/, int /*code*/) {}

struct Frame {
  const char* symbol = "?";  // Mangled, since demangling allocates.
  bool printed = false;
};

void NoteSymbol(void* frame, uintptr_t /*address*/, const char* name, uintptr_t /*start*/, uintptr_t /*size*/) {
  if (name != nullptr) static_cast<Frame*>(frame)->symbol = name;
}

// Called for each function at the address, inlined ones first.
int PrintSourceLine(void* data, uintptr_t /*address*/, const char* file, int line, const char* function) {
  if (file == nullptr) return 0;
  auto& frame = *static_cast<Frame*>(data);
  PrintLine("    {} at {}:{}", function != nullptr ? function : frame.symbol, file, line);
  frame.printed = true;
  return 0;
}

int PrintFrame(void* frames, uintptr_t address) {
  if (address == UINTPTR_MAX) return 1;  // Past the outermost frame.
  if (++*static_cast<int*>(frames) > kMostFrames) {
    PrintLine("    ...");
    return 1;
  }
  Frame frame;
  backtrace_syminfo(symbols, address, NoteSymbol, IgnoreError, &frame);
  backtrace_pcinfo(symbols, address, PrintSourceLine, IgnoreError, &frame);
  if (!frame.printed) PrintLine("    {} ({:#x})", frame.symbol, address);
  return 0;
}

// Process 1 of a container cannot be killed by a signal of its own, and exits as a shell would report one.
[[noreturn]] void RaiseOrExit(int signal) {
  sigset_t only;  // Whatever called the handler, such as a sanitizer, may have blocked it.
  sigemptyset(&only);
  sigaddset(&only, signal);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  raise(signal);
  _exit(128 + signal);
}

void GiveUpReporting(int /*signal*/) {
  signal(first_signal, SIG_DFL);
  RaiseOrExit(first_signal);
}

// Whether returning from the handler runs the faulting instruction again.
bool WillRecur(const siginfo_t& info) {
  return info.si_code > 0 && info.si_signo != SIGTRAP && info.si_signo != SIGSYS;
}

void PrintCause(const siginfo_t& info) {
  std::array<char, 1024> text{};
  prctl(PR_GET_NAME, text.data());
  PrintLine("crashed with SIG{} ({}) on the thread '{}'", sigabbrev_np(info.si_signo), sigdescr_np(info.si_signo),
            text.data());
  if (WillRecur(info)) PrintLine("  address: {}", info.si_addr);
  PrintLine("  build id: {}", build_id.data());
  if (const size_t size = DescribeThisThread(text)) PrintLine("  running: {}", std::string_view(text.data(), size));
}

void OnFatalSignal(int number, siginfo_t* info, void* /*context*/) {
  if (pid_t reporter = 0; !reporting_thread.compare_exchange_strong(reporter, gettid())) {
    if (reporter == gettid()) GiveUpReporting(number);
    while (true) pause();  // The thread that crashed first ends the process.
  }
  first_signal = number;
  signal(SIGALRM, GiveUpReporting);
  alarm(kSecondsToReport);
  signal(SIGPIPE, SIG_IGN);

  FlushLogsFromSignalHandler();
  PrintCause(*info);
  PrintLine("  stack:");
  int frames = 0;
  constexpr int kOwnFrames = 2;  // This function, and the kernel's return from it.
  if (symbols != nullptr) backtrace_simple(symbols, kOwnFrames, PrintFrame, IgnoreError, &frames);

  alarm(0);
  sigaction(number, &earlier_actions[number], nullptr);
  // A fault that happens again leaves a core whose top frame is the faulting one.
  if (!WillRecur(*info)) RaiseOrExit(number);
}

}  // namespace

CrashReporter::CrashReporter() {
  BuildId().copy(build_id.data(), build_id.size() - 1);
  if (symbols == nullptr) symbols = backtrace_create_state(nullptr, /*threaded=*/0, IgnoreError, nullptr);
  struct sigaction action{};
  action.sa_sigaction = OnFatalSignal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
  for (const int number : kFatalSignals) sigaction(number, &action, &earlier_actions[number]);
}

CrashReporter::~CrashReporter() {
  for (const int number : kFatalSignals) sigaction(number, &earlier_actions[number], nullptr);
}

}  // namespace troupe::kernel
