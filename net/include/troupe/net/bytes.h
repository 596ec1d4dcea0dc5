#pragma once

#include <cstdlib>
#include <cstring>
#include <string_view>
#include <utility>

namespace troupe::net {

// A contiguous queue of bytes. Unlike std::string it grows without zeroing, and gives up its front in constant time.
class Bytes {
 public:
  Bytes() = default;
  Bytes(Bytes&& other) noexcept { Swap(other); }
  Bytes& operator=(Bytes&& other) noexcept {
    Bytes(std::move(other)).Swap(*this);
    return *this;
  }
  ~Bytes() { std::free(data_); }  // NOLINT(cppcoreguidelines-no-malloc): realloc moves large buffers without copying.

  char* Data() { return data_ + begin_; }
  std::string_view View() const { return {data_ + begin_, Size()}; }
  size_t Size() const { return end_ - begin_; }
  size_t Capacity() const { return capacity_; }
  bool Empty() const { return begin_ == end_; }

  // Adds `count` bytes for the caller to fill. Earlier pointers and views become invalid.
  char* Grow(size_t count) {
    if (capacity_ - end_ < count) MakeRoom(count);
    return data_ + std::exchange(end_, end_ + count);
  }

  // Gives back the last `count` bytes.
  void Shrink(size_t count) { end_ -= count; }

  void Append(std::string_view bytes) {
    if (!bytes.empty()) std::memcpy(Grow(bytes.size()), bytes.data(), bytes.size());
  }

  // Drops bytes from the front. The memory shrinks with them, since budgets count the bytes.
  void Consume(size_t count) {
    begin_ += count;
    if (Empty() || (capacity_ > kSmallBytes && capacity_ / 4 > Size())) Shrink();
  }

  // Keeps the memory.
  void Clear() { begin_ = end_ = 0; }

 private:
  static constexpr size_t kSmallBytes = size_t{16} << 10;

  void MakeRoom(size_t count);
  void Shrink();
  void Swap(Bytes& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(begin_, other.begin_);
    std::swap(end_, other.end_);
    std::swap(capacity_, other.capacity_);
  }

  char* data_ = nullptr;
  size_t begin_ = 0;
  size_t end_ = 0;
  size_t capacity_ = 0;
};

}  // namespace troupe::net
