#include <google/protobuf/descriptor.h>
#include <troupe/options.pb.h>
#include <troupe/proto/type_id.h>

namespace troupe {

TypeId TypeIdOf(const google::protobuf::Descriptor& descriptor) {
  const auto& options = descriptor.options();
  return options.HasExtension(type_id) ? options.GetExtension(type_id) : HashTypeName(descriptor.full_name());
}

}  // namespace troupe
