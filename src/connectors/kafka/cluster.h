#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "connectors/kafka/client.h"
#include "connectors/kafka/topic_spec.h"

namespace tailrace::kafka {

// Asks a cluster about a subscription. It has a connection of its own, since a question on a
// consumer's would wait behind an idle fetch. Thread-safe, but for Describe and Commit.
class Cluster {
 public:
  explicit Cluster(const TopicSpec& spec);

  Client& client() { return client_; }

  struct Layout {
    std::vector<Partition> partitions;
    TopicIds topic_ids;
    std::string missing;  // A topic or partition that was asked for by name, and is not there.
  };
  Layout Describe();
  // Fails if something is missing.
  Layout DescribeInFull();

  TopicIds IdsOf(const std::set<std::string>& topics);

  // An offset for each partition. The latest is the end of what the isolation level shows. The
  // result is empty if a partition has gone.
  Offsets Resolve(const std::vector<Partition>& partitions, const Points& points);
  Offsets Resolve(const std::vector<Partition>& partitions, Point::Kind end);

  // For lag monitors, so a failure is only logged.
  void Commit(const std::string& group, const Offsets& offsets);

 private:
  bool Matches(const std::string& topic);
  Offsets Lookup(const Offsets& times);

  const Subscription& subscription_;
  Client client_;
  std::map<std::string, bool> matches_;
  bool commit_failed_ = false;
};

}  // namespace tailrace::kafka
