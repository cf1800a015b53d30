#pragma once

namespace tailrace {

// One of the `count` parts into which a cluster's hosts divide some work. An index past the count
// is no part at all.
struct Share {
  int index = 0;
  int count = 1;
};

}  // namespace tailrace
