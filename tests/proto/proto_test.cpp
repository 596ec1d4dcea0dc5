#include <gtest/gtest.h>
#include <troupe/proto/frame.h>
#include <troupe/proto/status.h>

#include "fixture.pb.h"
#include "support/wire_client.h"

namespace troupe::test {
namespace {

TEST(TypeId, IsTheFnv1aOfTheFullName) {
  EXPECT_EQ(HashTypeName(""), 0x811c9dc5);
  EXPECT_EQ(HashTypeName("foobar"), 0xbf9cf968);
  EXPECT_EQ(TypeIdOf<fixture::Echo>(), Fnv1a("fixture.Echo"));
}

TEST(TypeId, AnOptionOverridesIt) { EXPECT_EQ(TypeIdOf<fixture::Renamed>(), 42); }

TEST(Frame, EachKindHasItsOwnFieldsInOrder) {
  const std::vector<std::pair<int, std::string>> kinds = {{kHello, ""},
                                                          {kWelcome, ""},
                                                          {kMessage, U32(7)},
                                                          {kRequest, U32(7) + U32(8)},
                                                          {kResponse, U32(7) + U32(8)},
                                                          {kError, U32(8)},
                                                          {kCancel, U32(8)},
                                                          {kPing, ""},
                                                          {kPong, ""},
                                                          {kClose, ""},
                                                          {kNested, U32(7) + U32(8) + U32(9)}};
  for (const auto& [kind, fields] : kinds) {
    const std::string bytes = Framed(kind, fields + "body");
    EXPECT_EQ(OutFrame({static_cast<FrameKind>(kind), 7, 8, 9}, "body").ToString(), bytes) << kind;
    const Frame parsed(bytes.data());
    EXPECT_EQ(parsed.body, "body") << kind;
    EXPECT_EQ(OutFrame(parsed, parsed.body).ToString(), bytes) << kind;
  }
}

TEST(Status, SurvivesEncoding) {
  EXPECT_EQ(EncodeStatus({1234, "sold out"}), StatusBody(1234, "sold out"));
  const Status decoded = DecodeStatus(StatusBody(1234, "sold out"));
  EXPECT_EQ(decoded.code, 1234);
  EXPECT_EQ(decoded.message, "sold out");
}

TEST(Status, ALongMessageIsCutBetweenCharacters) {
  const std::string fits(4095, 'a');
  EXPECT_EQ(DecodeStatus(EncodeStatus({5, fits + "\xc3\xa9"})).message, fits);
}

TEST(Status, TheCodeOutlivesAMessageThatIsNotUtf8) {
  const Status decoded = DecodeStatus(EncodeStatus({5, "\xff"}));
  EXPECT_EQ(decoded.code, 5);
  EXPECT_EQ(decoded.message, "");
}

TEST(Status, GarbageReadsAsUnknown) { EXPECT_EQ(DecodeStatus("\xff").code, Code::kUnknown); }

TEST(Status, CodesHaveNames) {
  EXPECT_EQ(CodeName(16), "UNAUTHENTICATED");
  EXPECT_EQ(CodeName(100), "KICKED");
  EXPECT_EQ(CodeName(1000), "1000");
}

}  // namespace
}  // namespace troupe::test
