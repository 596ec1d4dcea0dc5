#include <troupe/net/bytes.h>

#include <algorithm>
#include <new>

namespace troupe::net {

void Bytes::Shrink() {
  Bytes rest;
  rest.Append(View());
  Swap(rest);
}

void Bytes::MakeRoom(size_t count) {
  // Moving the live bytes down is paid for by at least as many that were consumed.
  if (begin_ != 0 && begin_ >= Size()) {
    std::memmove(data_, data_ + begin_, Size());
    end_ -= std::exchange(begin_, 0);
    if (capacity_ - end_ >= count) return;
  }
  const size_t capacity = std::max(end_ + count, capacity_ * 2);
  void* data = std::realloc(data_, capacity);  // NOLINT(cppcoreguidelines-no-malloc)
  if (data == nullptr) throw std::bad_alloc();
  data_ = static_cast<char*>(data);
  capacity_ = capacity;
}

}  // namespace troupe::net
