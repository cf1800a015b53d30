// Checksums, and the hashes of values that Spark partitions and buckets by.
#define XXH_INLINE_ALL
#include <bit>
#include <cmath>

#include <arrow/array/array_primitive.h>
#include <arrow/util/crc32.h>
#include <xxhash.h>

#include "functions/elements.h"
#include "functions/hashes.h"
#include "functions/registry.h"

namespace tailrace {
namespace {

using enum arrow::Type::type;
using HashBytes = uint64_t (*)(Text bytes, uint64_t seed);

uint64_t XxHash64(Text bytes, uint64_t seed) { return XXH64(bytes.data(), bytes.size(), seed); }

// Values that compare as equal hash alike.
template <typename T>
T Canonical(T value) {
  return std::isnan(value) ? std::numeric_limits<T>::quiet_NaN() : value + T{0};
}

// The fewest big-endian bytes that keep the sign, as Java's BigInteger has them.
std::string ShortestBytes(Int128 value) {
  std::string bytes(1, static_cast<char>(value));
  while (value != static_cast<int8_t>(value)) bytes.insert(0, 1, static_cast<char>(value >>= 8));
  return bytes;
}

uint64_t HashValue(HashBytes hash, Value value, uint64_t seed) {
  if (value.null()) return seed;
  const arrow::Array& array = *value.array;
  const auto fixed = [&](auto number) {
    return hash({reinterpret_cast<const char*>(&number), sizeof(number)}, seed);
  };
  switch (array.type_id()) {
    case BOOL:
      return fixed(int32_t{static_cast<const arrow::BooleanArray&>(array).Value(value.row)});
    case FLOAT:
      return fixed(Canonical(array.data()->GetValues<float>(1)[value.row]));
    case DOUBLE:
      return fixed(Canonical(array.data()->GetValues<double>(1)[value.row]));
    case STRING:
    case BINARY:
      return hash(value.text(), seed);
    case DECIMAL128: {
      constexpr int kDigitsOfLong = 18;
      const Int128 unscaled = DecimalAt(array, value.row);
      return ShapeOf(*array.type()).precision <= kDigitsOfLong
                 ? fixed(static_cast<int64_t>(unscaled))
                 : hash(ShortestBytes(unscaled), seed);
    }
    case LIST:
      for (const Value element : Elements(value).values()) seed = HashValue(hash, element, seed);
      return seed;
    case STRUCT:
      for (int i = 0; i < array.num_fields(); ++i) {
        const ArrayPtr& field = static_cast<const arrow::StructArray&>(array).field(i);
        seed = HashValue(hash, {field.get(), value.row}, seed);
      }
      return seed;
    default:
      return array.type()->bit_width() == 64 ? fixed(value.integer())
                                             : fixed(static_cast<int32_t>(value.integer()));
  }
}

void CheckHashable(const Binder& binder, const arrow::DataType& type) {
  if (type.id() == MAP) binder.FailTypes("HASH_MAP_TYPE", "equal maps may hash differently");
  if (type.id() == INTERVAL_MONTH_DAY_NANO) Refuse("hashes of calendar intervals");
  for (const FieldPtr& field : type.fields()) CheckHashable(binder, *field->type());
}

Bind Hash(HashBytes hash, const TypePtr& type) {
  return [=](Binder& binder) {
    binder.ExpectArguments(1, Binder::kMany);
    for (int arg = 0; arg < binder.size(); ++arg) CheckHashable(binder, *binder.type(arg));
    Kernel kernel = EachRow(binder, type, 0, [hash](Row& row) {
      uint64_t seed = 42;
      for (size_t arg = 0; arg < row.call.args.size(); ++arg) {
        seed = HashValue(hash, row.arg(arg), seed);
      }
      row.out.AppendInteger(static_cast<int64_t>(seed));
    });
    kernel.nullable = false;
    return kernel;
  };
}

int64_t Crc32(Row& /*row*/, Bytes bytes) {
  return arrow::internal::crc32(0, bytes.data(), bytes.size());
}

}  // namespace

uint64_t Murmur3(Text bytes, uint64_t seed) {
  auto hash = static_cast<uint32_t>(seed);
  const auto mix = [&](uint32_t block) {
    hash =
        (std::rotl(hash ^ (std::rotl(block * 0xcc9e2d51, 15) * 0x1b873593), 13) * 5) + 0xe6546b64;
  };
  size_t done = 0;
  for (uint32_t block = 0; done + sizeof(block) <= bytes.size(); done += sizeof(block)) {
    std::memcpy(&block, bytes.data() + done, sizeof(block));
    mix(block);
  }
  for (const char byte : bytes.substr(done)) mix(static_cast<int8_t>(byte));
  hash ^= bytes.size();
  hash = (hash ^ (hash >> 16)) * 0x85ebca6b;
  hash = (hash ^ (hash >> 13)) * 0xc2b2ae35;
  return hash ^ (hash >> 16);
}

uint64_t XxHashOf(Value value) { return HashValue(XxHash64, value, 42); }

Functions HashFunctions() {
  return {
      {"crc32", Simple<Crc32>()},
      {"hash", Hash(Murmur3, arrow::int32())},
      {"xxhash64", Hash(XxHash64, arrow::int64())},
  };
}

}  // namespace tailrace
