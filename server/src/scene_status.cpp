#include "scene_status.h"

#include <troupe/proto/frame.h>
#include <troupe/server/kernel/route.pb.h>

namespace troupe::kernel {

std::string EncodeSceneStatus(const Status& status) {
  wire::StatusCause extra;
  extra.set_cause(static_cast<uint32_t>(status.cause));
  return EncodeStatus(status) + extra.SerializeAsString();
}

Status DecodeSceneStatus(std::string_view body) {
  Status status = DecodeStatus(body);
  if (wire::StatusCause extra; status.code == Code::kUnavailable && ParseBody(body, extra)) {
    status.cause = static_cast<Status::Cause>(extra.cause());
  }
  return status;
}

}  // namespace troupe::kernel
