// Streams of bytes between the hosts that run one query.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "base/share.h"

namespace tailrace {

// One host's end. The network may reorder and repeat messages, but must not lose one in silence.
// Thread-safe.
class Peers {
 public:
  // `post` has Deliver called on another host, and does not wait for it.
  using Post = std::function<void(int host, std::string_view message)>;
  Peers(Share share, Post post) : share_(share), post_(std::move(post)) {}

  Share share() const { return share_; }
  int64_t bytes_sent() const { return bytes_sent_; }

  // Never waits for a message to be handled.
  void Deliver(std::string_view message);
  // Makes all who wait, now or later, throw the first such failure.
  void Abort(std::exception_ptr failure);
  void Cancel();

 private:
  friend class Channel;

  // What one other host has sent on a channel.
  struct Inflow {
    std::map<int64_t, std::string> waiting;  // By number.
    int64_t next = 0;
    int64_t acknowledged = 0;  // How many of this host's messages it has handled.
  };

  std::vector<Inflow>& InflowsOf(int64_t channel);
  // Throws the failure, if there is one first.
  void Wait(std::unique_lock<std::mutex>& lock, const std::function<bool()>& ready);

  const Share share_;
  const Post post_;
  std::atomic<int64_t> bytes_sent_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::exception_ptr failure_;
  int64_t channels_opened_ = 0;
  std::map<int64_t, std::vector<Inflow>> channels_;  // Those that are open, or will be.
};

// Every host opens the same channels in the same order, which is how they are matched. A sender
// waits while a few of its messages are unhandled, so memory is bounded.
//
// Each channel receives on a thread of its own, and that thread sends only on channels that were
// opened earlier. So no two hosts can wait for each other.
class Channel {
 public:
  // `receive` gets one or more whole pieces, and each host's in the order of their sending.
  Channel(Peers& peers, std::function<void(std::string_view pieces)> receive);
  // Aborts the query, unless the channel has ended.
  ~Channel();

  // Thread-safe.
  void Send(int host, std::string_view piece);
  // After the last Send.
  void EndSending();
  // Waits until more has been received, and returns false if that was all.
  bool AwaitMore();

 private:
  struct Outflow {
    std::mutex mutex;
    std::string message;
    int64_t sent = 0;
  };

  void Flush(int host, bool is_last);
  void ReceiveAll();

  Peers& peers_;
  const std::function<void(std::string_view)> receive_;
  const size_t message_bytes_;
  int64_t id_;
  std::deque<Outflow> outflows_;
  // These two are under the peers' mutex.
  int unended_;
  bool has_news_ = false;
  std::jthread receiver_;
};

}  // namespace tailrace
