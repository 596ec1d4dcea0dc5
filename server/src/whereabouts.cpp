#include "whereabouts.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <mutex>
#include <thread>

#include "scene_core.h"

namespace troupe::kernel {
namespace {

// One question at a time. Whoever clears `asked` decides it: the thread by answering, or the asker by giving up.
struct Question {
  std::mutex mutex;
  std::atomic<pid_t> asked = 0;
  std::atomic<bool> answered = false;
  std::array<char, 1024> answer{};
  size_t size = 0;
};

constinit Question question;

void Answer(int /*signal*/) {
  pid_t self = gettid();
  if (!question.asked.compare_exchange_strong(self, 0)) return;
  question.size = DescribeThisThread(question.answer);
  question.answered = true;
}

}  // namespace

size_t DescribeThisThread(std::span<char> out) noexcept {
  size_t size = 0;
  const auto write = [&](std::string_view text) { size += text.copy(out.data() + size, out.size() - size); };
  std::array<char, 512> room{};
  const std::string_view path(room.data(), WriteCurrentScopePath(room));
  if (const SceneCore* scene = SceneCore::Current()) {
    write("Scene '");
    write(scene->mailbox->name);
    write("'");
    if (const Job* job = scene->inline_job; job != nullptr && !path.starts_with(job->Name())) {
      write(", handler of ");
      write(job->Name());
    }
  }
  if (!path.empty()) {
    write(size == 0 ? "flow " : ", flow ");
    write(path);
  }
  return size;
}

// The signal is ours only while we ask. By default it is ignored, so one that is delivered late does no harm.
std::string DescribeThread(pid_t thread) {
  constexpr int kPatienceMilliseconds = 500;
  const std::scoped_lock lock(question.mutex);
  struct sigaction action{};
  struct sigaction before{};
  action.sa_flags = SA_RESTART;
  action.sa_handler = Answer;
  sigaction(SIGURG, &action, &before);
  question.answered = false;
  question.asked = thread;
  tgkill(getpid(), thread, SIGURG);
  for (int waited = 0; !question.answered; ++waited) {
    if (waited == kPatienceMilliseconds && question.asked.exchange(0) != 0) break;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  sigaction(SIGURG, &before, nullptr);
  return question.answered ? std::string(question.answer.data(), question.size) : std::string();
}

}  // namespace troupe::kernel
