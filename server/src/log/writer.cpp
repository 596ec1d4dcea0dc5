#include "log/writer.h"

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <climits>

namespace troupe {
namespace {

// Totals for the process, where a signal handler can read them whatever has become of the writer.
std::atomic<uint64_t> all_pushed = 0;
std::atomic<uint64_t> all_finished = 0;
std::atomic<uint64_t> all_dropped = 0;

bool WriteAll(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(STDOUT_FILENO, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(static_cast<size_t>(count));
    } else if (errno == EAGAIN) {  // Whoever shares the descriptor may have made it non-blocking.
      pollfd output{.fd = STDOUT_FILENO, .events = POLLOUT};
      poll(&output, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

}  // namespace

uint64_t DroppedLogLines() { return all_dropped; }

void FlushLogsFromSignalHandler() {
  const int saved_errno = errno;
  const uint64_t target = all_pushed;
  for (int naps = 0; naps < 200 && all_finished < target; ++naps) poll(nullptr, 0, 5);
  errno = saved_errno;
}

namespace detail {

LogWriter::LogWriter(size_t capacity, LogFormat format) : format_(format), ring_(capacity) {
  sem_init(&wake_, 0, 0);
  batch_.reserve(PIPE_BUF);
}

LogWriter::~LogWriter() { sem_destroy(&wake_); }

void LogWriter::Push(std::string line) {
  {
    const std::lock_guard lock(push_mutex_);
    if (stopped_ || pushed_ - written_ == ring_.size()) {
      ++dropped_;
      ++all_dropped;
    } else {
      ring_[pushed_ % ring_.size()].swap(line);  // The slot's old line is freed here, outside the lock.
      ++all_pushed;
      ++pushed_;
    }
  }
  Wake();
}

void LogWriter::Wake() {
  if (!woken_.exchange(true)) sem_post(&wake_);
}

bool LogWriter::Flush(std::chrono::milliseconds limit) {
  const uint64_t pushed = pushed_;
  const uint64_t dropped = dropped_;
  std::unique_lock lock(progress_mutex_);
  return progress_.wait_for(lock, limit, [&] { return written_ >= pushed && reported_ >= dropped; });
}

bool LogWriter::Stop() {
  const std::scoped_lock lock(push_mutex_, progress_mutex_);
  stopped_ = true;
  Wake();
  const uint64_t left = pushed_ - written_;
  all_dropped += left;
  all_finished += left;
  return left == 0 && reported_ == dropped_;
}

void LogWriter::Run() {
  while (!stopped_) {
    sem_wait(&wake_);
    woken_ = false;
    for (const uint64_t end = pushed_; written_ < end && !stopped_;) WriteBatch(end);
    if (!stopped_) ReportDrops();
  }
}

// A pipe keeps a write of up to PIPE_BUF bytes whole, so processes that share one do not cut into each other's lines.
void LogWriter::WriteBatch(uint64_t end) {
  uint64_t next = written_;
  std::string_view bytes = ring_[next++ % ring_.size()];
  if (bytes.size() < PIPE_BUF) {
    batch_ = bytes;
    while (next < end && batch_.size() + ring_[next % ring_.size()].size() <= PIPE_BUF) {
      batch_ += ring_[next++ % ring_.size()];
    }
    bytes = batch_;
  }
  const bool delivered = WriteAll(bytes);

  const std::lock_guard lock(progress_mutex_);
  if (stopped_) return;  // Stop has counted these lines.
  const uint64_t lines = next - written_;
  if (!delivered) {
    dropped_ += lines;
    all_dropped += lines;
  }
  all_finished += lines;
  written_ = next;
  progress_.notify_all();
}

void LogWriter::ReportDrops() {
  const uint64_t dropped = dropped_;
  if (dropped == reported_) return;
  const std::string message =
      "dropped " + std::to_string(dropped - announced_) + " log lines that standard output did not take in time";
  if (WriteAll(FormatLogLine(format_, std::chrono::system_clock::now(), "warning", {}, message))) announced_ = dropped;

  const std::lock_guard lock(progress_mutex_);
  reported_ = dropped;
  progress_.notify_all();
}

}  // namespace detail
}  // namespace troupe
