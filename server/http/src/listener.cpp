// The only file that includes Beast's HTTP server, which is slow to compile.
#include "listener.h"

#include <spdlog/spdlog.h>
#include <troupe/net/signal_stack.h>
#include <troupe/net/time.h>
#include <troupe/net/url.h>
#include <troupe/server/startup_error.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <map>
#include <mutex>
#include <optional>
#include <sstream>
#include <thread>

namespace troupe::http {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;
using namespace std::chrono_literals;

constexpr size_t kHeaderBytes = size_t{16} << 10;
constexpr size_t kBufferBytes = 4 * kHeaderBytes;

class Connection;

// The way to the listener's thread from any other.
struct Door {
  std::mutex mutex;
  asio::io_context* io = nullptr;  // Null once the listener has gone.
};

// What a listener's connections share. Only its thread touches it.
struct Site {
  ListenerLimits limits;
  Listener::Serve serve;
  std::shared_ptr<Door> door = std::make_shared<Door>();
  std::map<uint64_t, std::shared_ptr<Connection>> connections;
  bool stopping = false;
};

// Reads a request, waits for its answer and writes it, again and again. Each of those has a deadline.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Site& site, uint64_t id, tcp::socket socket, const tcp::endpoint& remote)
      : site_(site), id_(id), socket_(std::move(socket)), timer_(socket_.get_executor()), remote_(remote) {}

  void Read() {
    Enter(Stage::kReading, site_.limits.peer_timeout);
    parser_.emplace();
    parser_->header_limit(kHeaderBytes);
    parser_->body_limit(site_.limits.body_bytes);
    AwaitHeader();
  }

  void Close() {
    error_code ignored;
    socket_.close(ignored);  // NOLINT(bugprone-unused-return-value)
    timer_.cancel();
    site_.connections.erase(id_);
  }

  bool OwesAnswer() const { return stage_ == Stage::kWaiting || stage_ == Stage::kWriting; }
  asio::steady_timer::time_point Deadline() const { return timer_.expiry(); }

 private:
  enum class Stage : uint8_t { kReading, kWaiting, kWriting, kLingering };

  // One type for every completion, so that each of Beast's operations is instantiated once.
  struct Continuation {
    void operator()(error_code error, size_t /*bytes*/) const {
      if (self->socket_.is_open()) std::invoke(next, *self, error);
    }

    std::shared_ptr<Connection> self;
    void (Connection::*next)(error_code);
  };

  Continuation Then(void (Connection::*next)(error_code)) { return {shared_from_this(), next}; }

  void Enter(Stage stage, std::chrono::milliseconds limit) {
    stage_ = stage;
    timer_.expires_at(After(asio::steady_timer::clock_type::now(), limit));
    timer_.async_wait([self = shared_from_this(), step = ++step_](error_code error) {
      if (error || step != self->step_) return;
      if (self->stage_ != Stage::kWaiting) return self->Close();
      self->Write(HttpResponse::Text(504, "the Scene did not answer in time, and may still handle the request\n"));
    });
  }

  void ReadMore(size_t most, void (Connection::*next)()) {
    socket_.async_read_some(buffer_.prepare(most), [self = shared_from_this(), next](error_code error, size_t count) {
      if (!self->socket_.is_open()) return;
      self->buffer_.commit(count);
      error ? self->Close() : std::invoke(next, *self);
    });
  }

  std::string_view Unparsed() const { return {static_cast<const char*>(buffer_.data().data()), buffer_.size()}; }

  error_code Parse() {
    error_code error;
    buffer_.consume(parser_->put(buffer_.data(), error));
    return error;
  }

  // Beast's limit does not count the lines that it has already taken, so it is given the header only once it is whole.
  // One whose lines end without a carriage return is given to it to refuse.
  void AwaitHeader() {
    while (Unparsed().starts_with("\r\n")) buffer_.consume(2);  // Some clients send one after a body.
    const std::string_view seen = Unparsed().substr(0, kHeaderBytes);
    if (seen.find("\r\n\r\n") != seen.npos || seen.find("\n\n") != seen.npos) return OnHeader(Parse());
    seen.size() == kHeaderBytes ? OnRequest(beast::error::header_limit) : ReadMore(4096, &Connection::AwaitHeader);
  }

  void OnHeader(error_code error) {
    if (error) return OnRequest(error);
    const auto& header = parser_->get();
    // Beast would pass a compressed body on as it is, or take it for the next request.
    for (auto [coding, end] = header.equal_range(beast::field::transfer_encoding); coding != end; ++coding) {
      if (!boost::beast::iequals(coding->value(), "chunked")) return OnRequest(beast::error::bad_transfer_encoding);
    }
    // Taken now, since Beast mixes in the trailers that follow a body, which a proxy may not have checked.
    headers_.clear();
    for (const auto& field : header) headers_.emplace_back(field.name_string(), field.value());
    if (header.version() < 11 || !boost::beast::iequals(header[beast::field::expect], "100-continue"))
      return AwaitBody();
    response_ = {beast::status::continue_, 11};
    beast::async_write(socket_, response_, Then(&Connection::OnContinued));
  }

  void OnContinued(error_code error) { error ? Close() : AwaitBody(); }

  // Every chunked body ends with five bytes or more, and Beast asserts if it is shown a last chunk with fewer.
  void AwaitBody() {
    const size_t least = parser_->chunked() ? 5 : 1;
    error_code error;
    while (!error && !parser_->is_done() && buffer_.size() >= least) error = Parse();
    if (parser_->is_done() || (error && error != beast::error::need_more)) return OnRequest(error);
    const size_t room = kBufferBytes - buffer_.size();
    room == 0 ? OnRequest(beast::error::buffer_overflow) : ReadMore(room, &Connection::AwaitBody);
  }

  void OnRequest(error_code error) {
    head_ = parser_->get().method() == beast::verb::head;
    version_ = parser_->get().version();
    keep_alive_ = !error && parser_->keep_alive();
    if (!error) return Serve(parser_->release());
    if (error == beast::error::body_limit) return Write(HttpResponse::Text(413, "the body is too large\n"));
    if (error == beast::error::header_limit) return Write(HttpResponse::Text(431, "the headers are too large\n"));
    Write(HttpResponse::Text(400, "not a valid HTTP request: " + error.message() + "\n"));
  }

  void Serve(beast::request<beast::string_body> message) {
    HttpRequest request{.method = head_ ? "GET" : std::string(message.method_string()),
                        .target = std::string(message.target()),
                        .headers = std::move(headers_),
                        .body = std::move(message.body()),
                        .remote_address = (std::ostringstream() << remote_).str()};
    Enter(Stage::kWaiting, site_.limits.answer_timeout);
    try {
      site_.serve(std::move(request), MakeResponder());
    } catch (const std::exception& error) {
      spdlog::error("cannot serve an HTTP request: {}", error.what());
      Write(HttpResponse::Text(500, "internal error\n"));
    }
  }

  // An answer that comes after its 504 finds the connection at a later step, and is not taken for the next request's.
  Responder MakeResponder() {
    return Responder([door = site_.door, weak = weak_from_this(), step = step_](HttpResponse response) {
      const std::scoped_lock lock(door->mutex);
      if (door->io == nullptr) return;
      asio::post(*door->io, [weak, step, response = std::move(response)]() mutable {
        const auto self = weak.lock();
        if (self && self->step_ == step && self->socket_.is_open()) self->Write(std::move(response));
      });
    });
  }

  void Write(HttpResponse response) {
    Enter(Stage::kWriting, site_.limits.peer_timeout);
    response_ = {};
    response_.version(version_);
    response_.result(response.status);
    response_.set(beast::field::cache_control, "no-store");
    response_.set("X-Content-Type-Options", "nosniff");
    response_.set("X-Frame-Options", "DENY");
    response_.set("Cross-Origin-Resource-Policy", "same-origin");
    for (const auto& [name, value] : response.headers) response_.erase(name);
    for (const auto& [name, value] : response.headers) response_.insert(name, value);
    if (!keep_alive_ || site_.stopping || version_ < 11) response_.keep_alive(keep_alive_ && !site_.stopping);
    if (response.status != 204 && response.status != 304) {
      response_.content_length(response.body.size());
      if (!head_) response_.body() = std::move(response.body);
    }
    beast::async_write(socket_, response_, Then(&Connection::OnWritten));
  }

  void OnWritten(error_code error) {
    const bool keep_alive = response_.keep_alive();
    std::string().swap(response_.body());
    if (error || site_.stopping) return Close();
    if (keep_alive) return Read();
    Enter(Stage::kLingering, 1s);
    Linger(socket_.shutdown(tcp::socket::shutdown_send, error));
  }

  // Closing with input unread would reset the connection, and the client could lose the answer.
  void Linger(error_code error) {
    if (error) return Close();
    buffer_.clear();
    socket_.async_read_some(buffer_.prepare(kBufferBytes), Then(&Connection::Linger));
  }

  Site& site_;
  const uint64_t id_;
  tcp::socket socket_;
  asio::steady_timer timer_;
  const tcp::endpoint remote_;
  boost::beast::flat_buffer buffer_{kBufferBytes};
  std::optional<beast::request_parser<beast::string_body>> parser_;
  HttpFields headers_;
  beast::response<beast::string_body> response_;
  Stage stage_ = Stage::kReading;
  uint64_t step_ = 0;
  unsigned version_ = 11;
  bool head_ = false;
  bool keep_alive_ = false;
};

net::Url ParseAddress(const std::string& address) {
  try {
    return net::Url::Parse("tcp://" + address);
  } catch (const std::invalid_argument&) {
    throw std::invalid_argument("write it as HOST:PORT, such as 127.0.0.1:8080 or [::1]:8080");
  }
}

}  // namespace

class Listener::Core {
 public:
  Core(const net::Url& url, ListenerLimits limits) : site_{limits} {
    const auto found = tcp::resolver(io_).resolve(url.host, std::to_string(url.port), tcp::resolver::passive);
    const auto ipv4 = std::ranges::find_if(found, [](const auto& entry) { return entry.endpoint().address().is_v4(); });
    bound = *(ipv4 != found.end() ? ipv4 : found.begin());
    acceptor_.open(bound.protocol());
    fcntl(acceptor_.native_handle(), F_SETFD, FD_CLOEXEC);
    acceptor_.set_option(tcp::acceptor::reuse_address(true));
    acceptor_.set_option(tcp::no_delay(true));
    if (bound.address().is_v6()) acceptor_.set_option(asio::ip::v6_only(false));
    acceptor_.bind(bound);
    acceptor_.listen();
    bound = acceptor_.local_endpoint();
    site_.door->io = &io_;
  }

  ~Core() {
    {
      const std::scoped_lock lock(site_.door->mutex);
      site_.door->io = nullptr;
    }
    asio::post(io_, [this] { Stop(); });
    if (thread_.joinable()) thread_.join();
  }

  void Start(const std::string& thread_name, Serve serve) {
    site_.serve = std::move(serve);
    Accept();
    thread_ = std::thread([this, thread_name] {
      pthread_setname_np(pthread_self(), thread_name.c_str());
      const net::SignalStack signal_stack;
      while (!site_.stopping) io_.run_one();
      io_.run_for(500ms);
    });
  }

  tcp::endpoint bound;

 private:
  void Accept() {
    acceptor_.async_accept(remote_, [this](error_code error, tcp::socket socket) {
      if (site_.stopping) return;
      if (error) return AcceptLater();
      Admit(std::move(socket));
      Accept();
    });
  }

  // Out of descriptors, most likely.
  void AcceptLater() {
    retry_.expires_after(100ms);
    retry_.async_wait([this](error_code /*error*/) {
      if (!site_.stopping) Accept();
    });
  }

  void Admit(tcp::socket socket) {
    if (site_.connections.size() >= site_.limits.connections && !MakeRoom()) return;
    fcntl(socket.native_handle(), F_SETFD, FD_CLOEXEC);
    const auto connection = std::make_shared<Connection>(site_, ++last_id_, std::move(socket), remote_);
    site_.connections.emplace(last_id_, connection);
    connection->Read();
  }

  // So that silent peers cannot lock a probe out.
  bool MakeRoom() {
    std::shared_ptr<Connection> oldest;
    for (const auto& [id, connection] : site_.connections) {
      if (!connection->OwesAnswer() && (!oldest || connection->Deadline() < oldest->Deadline())) oldest = connection;
    }
    if (oldest) oldest->Close();
    return oldest != nullptr;
  }

  void Stop() {
    site_.stopping = true;
    acceptor_.close();
    retry_.cancel();
    for (const auto& [id, connection] : std::map(site_.connections)) {
      if (!connection->OwesAnswer()) connection->Close();
    }
  }

  asio::io_context io_{1};
  Site site_;
  tcp::acceptor acceptor_{io_};
  asio::steady_timer retry_{io_};
  tcp::endpoint remote_;
  uint64_t last_id_ = 0;
  std::thread thread_;
};

Listener::Listener(const std::string& setting, const std::string& address, ListenerLimits limits) {
  const auto failure = [&](const std::string& cause) {
    return StartupError(fmt::format("{}: cannot listen on '{}': {}", setting, address, cause));
  };
  try {
    core_ = std::make_unique<Core>(ParseAddress(address), limits);
  } catch (const boost::system::system_error& error) {
    throw failure(error.code().message());
  } catch (const std::invalid_argument& error) {
    throw failure(error.what());
  }
}

Listener::~Listener() = default;

bool Listener::IsLoopback() const { return core_->bound.address().is_loopback(); }
std::string Listener::Url() const { return (std::ostringstream() << "http://" << core_->bound).str(); }
void Listener::Start(const std::string& thread_name, Serve serve) { core_->Start(thread_name, std::move(serve)); }

}  // namespace troupe::http
