#include <troupe/proto/utf8.h>

#include <boost/locale/utf.hpp>

namespace troupe {

std::string ToUtf8(std::string_view bytes, size_t most_bytes) {
  namespace utf = boost::locale::utf;
  std::string text;
  while (!bytes.empty()) {
    auto end = bytes.begin();
    const utf::code_point point = utf::utf_traits<char>::decode(end, bytes.end());
    const bool valid = point != utf::illegal && point != utf::incomplete;
    const std::string_view character = valid ? std::string_view(bytes.begin(), end) : "\xef\xbf\xbd";
    if (character.size() > most_bytes - text.size()) break;
    text += character;
    bytes.remove_prefix(valid ? character.size() : 1);
  }
  return text;
}

}  // namespace troupe
