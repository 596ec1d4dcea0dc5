#include "mail_out.h"

#include <spdlog/spdlog.h>

#include "remote.h"
#include "scene_status.h"

namespace troupe::kernel {

RpcError TooLarge(const OutFrame& frame, size_t limit) {
  return RpcError::OfCall(
      {Code::kResourceExhausted, fmt::format("a message of {} bytes is over the limit of {}", frame.Size(), limit)});
}

Result<> MailOut::Send(SceneId from, SceneId to, std::string_view user, const OutFrame& frame, uint64_t trace,
                       std::string_view chain) {
  Route* route = RouteTo(to);
  const bool is_work = StartsHandler(frame.Kind());
  if (route == nullptr) {
    if (is_work) refused_.Add();
    return RpcError::OfCall(NoSuchScene());
  }
  MailSink& mailbox = *route->mailbox;
  if (frame.Size() > mailbox.frame_bytes && frame.Kind() != FrameKind::kError) {
    return TooLarge(frame, mailbox.frame_bytes);
  }
  if (is_work) {
    if (std::optional<Status> refusal = mailbox.Refusal(route->load)) {
      refused_.Add();
      return RpcError::OfCall(*std::move(refusal));
    }
    ++route->load.messages;
    route->load.bytes += frame.Total();
  }
  const size_t size = user.size() + frame.Total();
  const size_t trailer = trace != 0 || !chain.empty() ? sizeof trace + chain.size() : 0;
  char* at = route->batch.Add(net::RecordKind::kMail, from, user.size(), size + trailer);
  frame.WriteTo(at + user.copy(at, user.size()));
  if (trailer != 0) {
    std::memcpy(at + size, &trace, sizeof trace);
    chain.copy(at + size + sizeof trace, chain.size());
  }
  route->last_forwarded = {};
  if (route->batch.Full() && mailbox.DeliverMail(route->batch, route->load)) route->load = {};
  return {};
}

void MailOut::SendRoute(SceneId to, const RouteHead& head, std::string_view body) {
  Route* route = RouteTo(to);
  if (route == nullptr) return BounceRoute(to, head, body, NoSuchScene());
  net::Batch& batch = route->batch;
  const bool joins = head.op == RouteOp::kFrames && head == route->last_forwarded;
  body.copy(joins ? batch.Lengthen(body.size()) : head.AddTo(batch, body.size()), body.size());
  route->last_forwarded = head;
}

bool MailOut::Pass(SceneId to, const net::Record& record) {
  Route* route = RouteTo(to);
  std::optional<Status> refusal = route != nullptr ? std::nullopt : std::optional(NoSuchScene());
  bool taken = route != nullptr;
  if (record.kind == net::RecordKind::kMail) {
    const Frame frame(record.payload.data() + record.extra);
    if (StartsHandler(frame.kind)) {
      if (taken) refusal = route->mailbox->Refusal(route->load);
      taken = taken && !(refusal && IsRequest(frame.kind));
      if (taken) route->load = {route->load.messages + 1, route->load.bytes + frame.whole.size()};
      if (!taken) refused_.Add();
    }
  }
  const bool full = route != nullptr && refusal;
  if (!taken) {
    Bounce(to, record, *refusal);
    return full;
  }
  route->batch.Add(record.kind, record.id, record.extra, record.payload);
  route->last_forwarded = {};
  return full;
}

void MailOut::BounceRoute(SceneId gone, const RouteHead& head, std::string_view body, const Status& why) {
  const auto reply = [&](RouteOp op, std::string_view with) {
    SendRoute(head.from, {gone, head.connection, head.tag, op}, with);
  };
  if (head.op == RouteOp::kFrames) reply(RouteOp::kReturned, body);
  if (head.op == RouteOp::kAttach || head.op == RouteOp::kFinish || head.op == RouteOp::kClose) {
    reply(RouteOp::kEnded, EncodeSceneStatus(why));
  }
}

void MailOut::SendError(SceneId from, SceneId to, uint32_t call, const Status& status) {
  Send(from, to, {}, OutFrame({.kind = FrameKind::kError, .call = call}, EncodeSceneStatus(status)));
}

MailOut::Route* MailOut::RouteTo(SceneId to) {
  if (!routes_.empty() && routes_.back().mailbox->id == to) return &routes_.back();
  if (const auto known = index_.find(to); known != index_.end()) return &routes_[known->second];
  std::shared_ptr<MailSink> mailbox = FindSink(remote, to);
  if (!mailbox) return nullptr;
  index_.emplace(to, routes_.size());
  routes_.push_back({std::move(mailbox)});
  return &routes_.back();
}

void MailOut::Flush() {
  while (!routes_.empty()) {
    std::swap(routes_, flushing_);
    for (const Route& route : flushing_) index_.erase(route.mailbox->id);
    for (Route& route : flushing_) {
      if (route.batch.Empty() || route.mailbox->DeliverMail(route.batch, route.load)) continue;
      const Status why = route.mailbox->Absence();
      if (route.load.messages != 0 && why.code == Code::kNotFound) {
        spdlog::warn("'{}' closed while {} messages were on their way to it", route.mailbox->name, route.load.messages);
      }
      refused_.Add(route.load.messages);
      while (route.batch.HasNext()) Bounce(route.mailbox->id, route.batch.Next(), why);
    }
    flushing_.clear();
  }
}

void MailOut::Bounce(SceneId gone, const net::Record& record, const Status& why) {
  if (record.kind == net::RecordKind::kRoute) {
    const RouteMail mail(record);
    return BounceRoute(gone, mail.head, mail.body, why);
  }
  const Frame frame(record.payload.data() + record.extra);
  if (IsRequest(frame.kind)) SendError(gone, record.id, frame.call, why);
}

}  // namespace troupe::kernel
