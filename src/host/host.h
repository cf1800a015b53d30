#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/share.h"

namespace tailrace::host {

// The engine inside one of a cluster's processes. It knows nothing of how bytes travel.
// Thread-safe.
class Host {
 public:
  // Has Deliver called on another host, or else Abort on this one. It does not wait.
  using Post = std::function<void(int host, const std::string& run, std::string_view message)>;

  // With no `memory`, it has `node_fraction` of what an engine alone on its node would have.
  Host(Share share, int threads, int64_t memory, double node_fraction, Post post);
  ~Host();

  // Carries out a coordinator's request, and returns the reply.
  std::string Answer(std::string_view request);
  // These two do not wait, and do nothing if the run has ended.
  void Deliver(const std::string& run, std::string_view message);
  void Abort(const std::string& run, const std::string& cause);

 private:
  class Queries;
  std::unique_ptr<Queries> queries_;
};

}  // namespace tailrace::host
