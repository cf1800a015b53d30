#include "operators/peers.h"

#include <algorithm>
#include <future>
#include <random>

#include <gtest/gtest.h>

#include "base/bytes.h"

namespace tailrace {
namespace {

// Delivers messages in any order, and some of them twice.
class Network {
 public:
  Network(int hosts, int seed) : chance_(seed) {
    for (int host = 0; host < hosts; ++host) {
      peers.emplace_back(Share{host, hosts}, [this](int to, std::string_view message) {
        const std::scoped_lock lock(mutex_);
        in_flight_.emplace_back(to, message);
      });
    }
    carrier_ = std::jthread([this](const std::stop_token& token) {
      while (!token.stop_requested()) CarryOne();
    });
  }

  std::deque<Peers> peers;

 private:
  void CarryOne() {
    std::this_thread::sleep_for(std::chrono::microseconds(100));
    const std::scoped_lock lock(mutex_);
    if (in_flight_.empty()) return;
    std::swap(in_flight_[chance_() % in_flight_.size()], in_flight_.back());
    peers[in_flight_.back().first].Deliver(in_flight_.back().second);
    if (chance_() % 4 != 0) in_flight_.pop_back();
  }

  std::mt19937 chance_;
  std::mutex mutex_;
  std::vector<std::pair<int, std::string>> in_flight_;
  std::jthread carrier_;
};

struct Piece {
  int origin;
  int number;
  char padding[1 << 20];
};

void End(Channel& channel) {
  channel.EndSending();
  while (channel.AwaitMore()) continue;
}

class PeersInAnyOrder : public testing::TestWithParam<int> {};

// What a host receives on the inner channel it sends on along the outer, as stacked joins do.
TEST_P(PeersInAnyOrder, NestedChannelsDeliverEachPieceOnceAndInOrder) {
  constexpr int kPieces = 30;
  const int hosts = 2 + GetParam() % 3;
  Network network(hosts, GetParam());
  const auto run = [&](int host) {
    std::vector<std::pair<int, int>> received;
    Channel outer(network.peers[host], [&](std::string_view pieces) {
      for (; !pieces.empty(); pieces.remove_prefix(sizeof(Piece))) {
        ByteReader in(pieces);
        const int origin = in.Fixed<int>();
        received.emplace_back(origin, in.Fixed<int>());
      }
    });
    Channel inner(network.peers[host],
                  [&](std::string_view pieces) { outer.Send((host + 1) % hosts, pieces); });
    const auto piece = std::make_unique<Piece>(host);
    for (; piece->number < kPieces; ++piece->number)
      inner.Send((host + 1) % hosts, BytesOf(*piece));
    End(inner);
    End(outer);
    return received;
  };
  std::vector<std::future<std::vector<std::pair<int, int>>>> runs;
  for (int host = 0; host < hosts; ++host)
    runs.push_back(std::async(std::launch::async, run, host));
  for (int host = 0; host < hosts; ++host) {
    std::vector<std::pair<int, int>> expected;
    for (int number = 0; number < kPieces; ++number)
      expected.emplace_back((host + 2 * hosts - 2) % hosts, number);
    EXPECT_EQ(runs[host].get(), expected);
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, PeersInAnyOrder, testing::Range(0, 6));

TEST(Peers, ASenderWaitsForASilentHostUntilItIsCancelled) {
  std::atomic<int> posted = 0;
  std::promise<void> window_full;
  Peers peers({0, 2}, [&](int, std::string_view) {
    if (++posted == 6) window_full.set_value();
  });
  Channel channel(peers, [](std::string_view) {});
  auto sending = std::async(std::launch::async, [&] {
    for (const std::string piece(2 << 20, 'x');;) channel.Send(1, piece);
  });
  window_full.get_future().wait();
  EXPECT_EQ(sending.wait_for(std::chrono::milliseconds(50)), std::future_status::timeout);
  peers.Cancel();
  EXPECT_THROW(sending.get(), Error);
  EXPECT_EQ(posted, 6);
}

}  // namespace
}  // namespace tailrace
