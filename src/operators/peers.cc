#include "operators/peers.h"

#include <algorithm>
#include <utility>

#include "base/bytes.h"

namespace tailrace {
namespace {

// A message costs far more than its bytes do, so they are large, and not each is acknowledged.
constexpr int64_t kMostUnhandled = 6;
constexpr int64_t kAcknowledgeEvery = 3;
size_t MessageBytes(int hosts) { return std::clamp((16 << 20) / hosts, 64 << 10, 2 << 20); }

// It ends each message.
struct Trailer {
  enum Kind : int32_t { kData, kLastData, kAcknowledgement };
  int64_t channel;
  int64_t number;  // Of the message, or of the messages that have been handled.
  int32_t sender;
  Kind kind;

  static Trailer Of(std::string_view message) {
    TAILRACE_CHECK(message.size() >= sizeof(Trailer));
    return LoadUnaligned<Trailer>(message.end() - sizeof(Trailer));
  }
};

}  // namespace

std::vector<Peers::Inflow>& Peers::InflowsOf(int64_t channel) {
  return channels_.try_emplace(channel, share_.count).first->second;
}

void Peers::Deliver(std::string_view message) {
  const Trailer trailer = Trailer::Of(message);
  std::string copy(message);
  const std::scoped_lock lock(mutex_);
  if (trailer.channel < channels_opened_ && !channels_.contains(trailer.channel)) return;
  Inflow& inflow = InflowsOf(trailer.channel).at(trailer.sender);
  if (trailer.kind == Trailer::kAcknowledgement) {
    inflow.acknowledged = std::max(inflow.acknowledged, trailer.number);
  } else if (trailer.number >= inflow.next) {
    inflow.waiting[trailer.number] = std::move(copy);
  }
  changed_.notify_all();
}

void Peers::Abort(std::exception_ptr failure) {
  const std::scoped_lock lock(mutex_);
  if (!failure_) failure_ = std::move(failure);
  changed_.notify_all();
}

void Peers::Cancel() try { FailCancelled(); } catch (...) {
  Abort(std::current_exception());
}

void Peers::Wait(std::unique_lock<std::mutex>& lock, const std::function<bool()>& ready) {
  changed_.wait(lock, [&] { return failure_ || ready(); });
  if (failure_) std::rethrow_exception(failure_);
}

Channel::Channel(Peers& peers, std::function<void(std::string_view)> receive)
    : peers_(peers),
      receive_(std::move(receive)),
      message_bytes_(MessageBytes(peers.share_.count)),
      outflows_(peers.share_.count),
      unended_(peers.share_.count - 1) {
  const std::scoped_lock lock(peers_.mutex_);
  id_ = peers_.channels_opened_++;
  peers_.InflowsOf(id_);
  receiver_ = std::jthread([this] {
    try {
      ReceiveAll();
    } catch (...) {
      peers_.Abort(std::current_exception());
    }
  });
}

Channel::~Channel() {
  std::unique_lock lock(peers_.mutex_);
  const bool ended = unended_ == 0;
  lock.unlock();
  if (!ended) peers_.Cancel();
  receiver_.join();
  lock.lock();
  peers_.channels_.erase(id_);
}

void Channel::Send(int host, std::string_view piece) {
  Outflow& outflow = outflows_[host];
  const std::scoped_lock lock(outflow.mutex);
  outflow.message.append(piece);
  if (outflow.message.size() >= message_bytes_) Flush(host, false);
}

void Channel::Flush(int host, bool is_last) {
  Outflow& outflow = outflows_[host];
  std::unique_lock lock(peers_.mutex_);
  const Peers::Inflow& inflow = peers_.InflowsOf(id_)[host];
  peers_.Wait(lock, [&] { return outflow.sent - inflow.acknowledged < kMostUnhandled; });
  lock.unlock();
  outflow.message.append(BytesOf(Trailer{id_, outflow.sent++, peers_.share_.index,
                                         is_last ? Trailer::kLastData : Trailer::kData}));
  peers_.bytes_sent_ += std::ssize(outflow.message);
  peers_.post_(host, outflow.message);
  outflow.message.clear();
}

void Channel::EndSending() {
  const auto [self, hosts] = peers_.share_;
  for (int step = 1; step < hosts; ++step) Flush((self + step) % hosts, true);
}

bool Channel::AwaitMore() {
  std::unique_lock lock(peers_.mutex_);
  peers_.Wait(lock, [&] { return has_news_ || unended_ == 0; });
  has_news_ = false;
  return unended_ > 0;
}

void Channel::ReceiveAll() {
  std::unique_lock lock(peers_.mutex_);
  std::vector<Peers::Inflow>& inflows = peers_.InflowsOf(id_);
  const auto has_next = [](const Peers::Inflow& from) { return from.waiting.contains(from.next); };
  while (unended_ > 0) {
    peers_.Wait(lock, [&] { return std::ranges::any_of(inflows, has_next); });
    for (Peers::Inflow& from : inflows) {
      if (!has_next(from)) continue;
      const std::string message = std::move(from.waiting.extract(from.next++).mapped());
      lock.unlock();
      const Trailer trailer = Trailer::Of(message);
      receive_(std::string_view(message).substr(0, message.size() - sizeof(Trailer)));
      if (const int64_t handled = trailer.number + 1;
          trailer.kind == Trailer::kData && handled % kAcknowledgeEvery == 0) {
        peers_.post_(trailer.sender, BytesOf(Trailer{id_, handled, peers_.share_.index,
                                                     Trailer::kAcknowledgement}));
      }
      lock.lock();
      unended_ -= trailer.kind == Trailer::kLastData ? 1 : 0;
      has_news_ = true;
      peers_.changed_.notify_all();
    }
  }
}

}  // namespace tailrace
