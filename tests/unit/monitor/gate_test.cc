#include "monitor/gate.h"

#include <gtest/gtest.h>

namespace tailrace::monitor {
namespace {

int StatusOf(const Gate& gate, const char* host, const char* authorization = "") {
  const auto refusal =
      gate.Refusal({.method = "GET", .path = "/", .host = host, .authorization = authorization});
  return refusal ? refusal->status : 200;
}

TEST(Gate, OnLoopbackKnowsOnlyLoopbackAndTheNamesGiven) {
  const Gate gate({}, {"Proxy.Example:8443"});
  for (const char* host :
       {"localhost", "LOCALHOST:1", "127.0.0.1:4040", "[::1]:4040", "[::1]", "proxy.example"})
    EXPECT_EQ(StatusOf(gate, host), 200) << host;
  for (const char* host : {"", ":", "[", "other.example", "localhost.other.example", "192.0.2.1",
                           "127.0.0.1.other.example:4040", "localhost:1@other.example"})
    EXPECT_EQ(StatusOf(gate, host), 403) << host;
}

TEST(Gate, ElsewhereKnowsAnyAddressButNoOtherName) {
  const Gate gate({.host = "0.0.0.0", .token = "a:b"}, {});
  EXPECT_EQ(StatusOf(gate, "192.0.2.1:4040", "Bearer a:b"), 200);
  EXPECT_EQ(StatusOf(gate, "[2001:db8::1]:4040", "Basic bWU6YTpi"), 200);  // me:a:b
  EXPECT_EQ(StatusOf(gate, "other.example", "Bearer a:b"), 403);
  for (const char* wrong : {"", "a:b", "Bearer ", "Bearer a:", "Bearer a:bc", "Basic !", "Basic "})
    EXPECT_EQ(StatusOf(gate, "192.0.2.1", wrong), 401) << wrong;
}

}  // namespace
}  // namespace tailrace::monitor
