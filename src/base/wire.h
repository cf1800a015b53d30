// Values as bytes, for another process of the same build. Nothing is stored in this form.
//
// A plain struct needs no code: its members are written in order. Other types specialise Wire.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <typeindex>
#include <utility>
#include <variant>
#include <vector>

#include "base/bytes.h"
#include "base/options.h"

namespace tailrace {

// Has Write(WireWriter&, const T&) and Read(WireReader&, T&).
template <typename T>
struct Wire;

struct WireWriter {
  template <typename... Ts>
  void Put(const Ts&... values) {
    (Wire<Ts>::Write(*this, values), ...);
  }

  // Whether it has been given a shared pointer to a T.
  template <typename T>
  bool HasShared() const {
    return std::ranges::any_of(shared, [](auto& entry) { return entry.first.first == typeid(T); });
  }

  std::string bytes;
  std::map<std::pair<std::type_index, const void*>, size_t> shared;
};

struct WireReader {
  explicit WireReader(std::string_view bytes) : bytes(bytes) {}

  template <typename... Ts>
  void Fill(Ts&... values) {
    (Wire<Ts>::Read(*this, values), ...);
  }

  template <typename T>
  T Take() {
    T value{};
    Fill(value);
    return value;
  }

  ByteReader bytes;
  std::vector<std::shared_ptr<const void>> shared;
};

template <typename T>
std::string ToWire(const T& value) {
  WireWriter out;
  out.Put(value);
  return std::move(out.bytes);
}

template <typename T>
T FromWire(std::string_view bytes) {
  return WireReader(bytes).Take<T>();
}

namespace wire {

// The qualifiers rank it below a member's own converting constructor, which would be ambiguous.
struct Anything {
  template <typename T>
  operator T&() const&&;
};

template <typename T, typename... Given>
consteval size_t CountMembers() {
  if constexpr (requires { T{Given()..., Anything()}; }) {
    return CountMembers<T, Given..., Anything>();
  } else {
    return sizeof...(Given);
  }
}

template <typename T, typename Visit>
void VisitMembers(T& value, Visit visit) {
  constexpr size_t kCount = CountMembers<std::remove_const_t<T>>();
#define TAILRACE_MEMBERS(count, ...) \
  if constexpr (kCount == (count)) { \
    auto& [__VA_ARGS__] = value;     \
    visit(__VA_ARGS__);              \
  }
  TAILRACE_MEMBERS(1, a)
  TAILRACE_MEMBERS(2, a, b)
  TAILRACE_MEMBERS(3, a, b, c)
  TAILRACE_MEMBERS(4, a, b, c, d)
  TAILRACE_MEMBERS(5, a, b, c, d, e)
  TAILRACE_MEMBERS(6, a, b, c, d, e, f)
  TAILRACE_MEMBERS(7, a, b, c, d, e, f, g)
  TAILRACE_MEMBERS(8, a, b, c, d, e, f, g, h)
  TAILRACE_MEMBERS(9, a, b, c, d, e, f, g, h, i)
  TAILRACE_MEMBERS(10, a, b, c, d, e, f, g, h, i, j)
  TAILRACE_MEMBERS(11, a, b, c, d, e, f, g, h, i, j, k)
  TAILRACE_MEMBERS(12, a, b, c, d, e, f, g, h, i, j, k, l)
#undef TAILRACE_MEMBERS
  static_assert(kCount <= 12);
}

}  // namespace wire

template <typename T>
struct Wire {
  static void Write(WireWriter& out, const T& value) {
    ForParts(
        value, [&](const auto&... parts) { out.Put(parts...); },
        [&](const auto& number) { out.bytes.append(BytesOf(number)); });
  }
  static void Read(WireReader& in, T& value) {
    ForParts(
        value, [&](auto&... parts) { in.Fill(parts...); },
        [&]<typename Number>(Number& number) { number = in.bytes.Fixed<Number>(); });
  }

 private:
  static void ForParts(auto& value, auto visit_parts, auto visit_number) {
    if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
      visit_number(value);
    } else if constexpr (requires { std::tuple_size<T>::value; }) {
      std::apply(visit_parts, value);
    } else {
      static_assert(std::is_aggregate_v<T>);
      wire::VisitMembers(value, visit_parts);
    }
  }
};

template <>
struct Wire<std::string> {
  static void Write(WireWriter& out, const std::string& text) { PutSized(out.bytes, text); }
  static void Read(WireReader& in, std::string& text) { text = in.bytes.Sized(); }
};

template <typename T>
struct Wire<std::vector<T>> {
  static void Write(WireWriter& out, const std::vector<T>& values) {
    PutVarint(out.bytes, values.size());
    for (const T& value : values) out.Put(value);
  }
  static void Read(WireReader& in, std::vector<T>& values) {
    values.resize(in.bytes.Varint());
    for (T& value : values) in.Fill(value);
  }
};

template <typename Key, typename Value, typename Order>
struct Wire<std::map<Key, Value, Order>> {
  static void Write(WireWriter& out, const std::map<Key, Value, Order>& entries) {
    PutVarint(out.bytes, entries.size());
    for (const auto& [key, value] : entries) out.Put(key, value);
  }
  static void Read(WireReader& in, std::map<Key, Value, Order>& entries) {
    for (uint64_t left = in.bytes.Varint(); left > 0; --left) in.Fill(entries[in.Take<Key>()]);
  }
};

template <typename T>
struct Wire<std::optional<T>> {
  static void Write(WireWriter& out, const std::optional<T>& value) {
    out.Put(value.has_value());
    if (value) out.Put(*value);
  }
  static void Read(WireReader& in, std::optional<T>& value) {
    value = in.Take<bool>() ? std::optional<T>(in.Take<T>()) : std::nullopt;
  }
};

template <typename... Ts>
struct Wire<std::variant<Ts...>> {
  static void Write(WireWriter& out, const std::variant<Ts...>& value) {
    PutVarint(out.bytes, value.index());
    std::visit([&](const auto& held) { out.Put(held); }, value);
  }
  static void Read(WireReader& in, std::variant<Ts...>& value) {
    uint64_t index = in.bytes.Varint();
    ((index-- == 0 ? void(value = in.Take<Ts>()) : void()), ...);
  }
};

// What is shared is written once, and is shared again when it is read. A T that cannot be made
// empty and filled has `static std::shared_ptr<T> Make(WireReader&)` in place of Read.
template <typename T>
struct Wire<std::shared_ptr<T>> {
  using Held = std::remove_const_t<T>;
  enum Tag : uint8_t { kNull, kNew, kFirstShared };

  static void Write(WireWriter& out, const std::shared_ptr<T>& pointer) {
    if (!pointer) return PutVarint(out.bytes, kNull);
    if (const auto seen = out.shared.find({typeid(T), pointer.get()}); seen != out.shared.end())
      return PutVarint(out.bytes, kFirstShared + seen->second);
    PutVarint(out.bytes, kNew);
    out.Put(*pointer);
    out.shared.insert({{typeid(T), pointer.get()}, out.shared.size()});
  }

  static void Read(WireReader& in, std::shared_ptr<T>& pointer) {
    const uint64_t tag = in.bytes.Varint();
    if (tag == kNull) return;
    if (tag != kNew) {
      pointer = std::const_pointer_cast<T>(
          std::static_pointer_cast<const T>(in.shared.at(tag - kFirstShared)));
      return;
    }
    if constexpr (requires { Wire<Held>::Make(in); }) {
      pointer = Wire<Held>::Make(in);
    } else {
      pointer = std::make_shared<Held>(in.Take<Held>());
    }
    in.shared.push_back(pointer);
  }
};

template <>
struct Wire<Options> {
  static void Write(WireWriter& out, const Options& options) { out.Put(options.entries()); }
  // Through Set, so that this process too knows which values are secrets.
  static void Read(WireReader& in, Options& options) {
    for (const auto& [key, value] : in.Take<Options::Map>()) options.Set(key, value);
  }
};

}  // namespace tailrace
