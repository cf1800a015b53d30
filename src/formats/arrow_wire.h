// Types and rows on the wire. They travel as Arrow IPC, and arrive exactly as they were.
#pragma once

#include "base/wire.h"
#include "types/chunk.h"
#include "types/row_codec.h"

namespace tailrace {

#define TAILRACE_DECLARE_WIRE(Type)                        \
  template <>                                              \
  struct Wire<Type> {                                      \
    static void Write(WireWriter& out, const Type& value); \
    static void Read(WireReader& in, Type& value);         \
  }

TAILRACE_DECLARE_WIRE(TypePtr);
TAILRACE_DECLARE_WIRE(Fields);
TAILRACE_DECLARE_WIRE(ArrayPtr);
TAILRACE_DECLARE_WIRE(Chunk);
TAILRACE_DECLARE_WIRE(ByteRows);

}  // namespace tailrace
