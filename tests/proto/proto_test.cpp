#include <gtest/gtest.h>
#include <troupe/proto/frame.h>
#include <troupe/proto/status.h>
#include <troupe/proto/utf8.h>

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

TEST(Status, AMessageThatIsNotUtf8LosesOnlyItsBadBytes) {
  const Status decoded = DecodeStatus(EncodeStatus({5, "no \xff é\xc3!"}));
  EXPECT_EQ(decoded.code, 5);
  EXPECT_EQ(decoded.message, "no \uFFFD é\uFFFD!");
}

TEST(Utf8, ExactlyWhatProtobufWouldRefuseIsReplaced) {
  for (const std::string bytes :
       {"\xc0\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xe2\x82", "\x80", "\xf8\x88\x80\x80"}) {
    EXPECT_EQ(DecodeStatus(StatusBody(5, bytes)).code, Code::kUnknown);
    EXPECT_EQ(DecodeStatus(StatusBody(5, ToUtf8(bytes))).code, 5);
  }
  const std::string valid("\0\x7f\xef\xbf\xbf\xf4\x8f\xbf\xbf", 9);
  EXPECT_EQ(DecodeStatus(EncodeStatus({5, valid})).message, valid);
  EXPECT_EQ(ToUtf8("a\xff", 3), "a");
}

TEST(Status, GarbageReadsAsUnknown) { EXPECT_EQ(DecodeStatus("\xff").code, Code::kUnknown); }

TEST(Status, CodesHaveNames) {
  EXPECT_EQ(CodeName(16), "UNAUTHENTICATED");
  EXPECT_EQ(CodeName(100), "KICKED");
  EXPECT_EQ(CodeName(1000), "1000");
}

}  // namespace
}  // namespace troupe::test
