// A Status on its way from one Scene to another. Unlike a client's, it keeps its cause.
#pragma once

#include <troupe/proto/status.h>

#include <string>
#include <string_view>

namespace troupe::kernel {

std::string EncodeSceneStatus(const Status& status);
Status DecodeSceneStatus(std::string_view body);

}  // namespace troupe::kernel
