#include "functions/rows.h"

#include <algorithm>

#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/util/bit_util.h>

namespace tailrace {
namespace rows_internal {
namespace {

template <typename From, typename To>
std::shared_ptr<arrow::Buffer> Convert(const void* values, int64_t count) {
  std::shared_ptr<arrow::Buffer> buffer = Unwrap(arrow::AllocateBuffer(count * sizeof(To)));
  const From* __restrict in = static_cast<const From*>(values);
  To* __restrict out = buffer->mutable_data_as<To>();
  for (int64_t i = 0; i < count; ++i) out[i] = static_cast<To>(in[i]);
  return buffer;
}

}  // namespace

FixedValues::FixedValues(const arrow::Array& array, size_t width)
    : mask_(array.length() == 1 ? 0 : -1) {
  const int64_t count = array.length();
  const uint8_t* stored = array.data()->buffers[1]->data();
  const size_t stored_width = std::max(array.type()->byte_width(), 0);
  values_ = stored + (array.offset() * stored_width);
  if (array.type_id() == arrow::Type::BOOL) {
    copy_ = Unwrap(arrow::AllocateBuffer(count));
    uint8_t* out = copy_->mutable_data();
    for (int64_t i = 0; i < count; ++i)
      out[i] = arrow::bit_util::GetBit(stored, array.offset() + i);
  } else if (stored_width == width) {
    if (reinterpret_cast<uintptr_t>(values_) % width == 0) return;
    copy_ = Convert<char, char>(values_, count * static_cast<int64_t>(width));
  } else if (array.type_id() == arrow::Type::FLOAT) {
    copy_ = Convert<float, double>(values_, count);
  } else {
    TAILRACE_CHECK(width == sizeof(int64_t) && stored_width < width);
    constexpr std::array kWiden = {Convert<int8_t, int64_t>, Convert<int16_t, int64_t>,
                                   Convert<int32_t, int64_t>};
    copy_ = kWiden[stored_width / 2](values_, count);
  }
  values_ = copy_->data();
}

Loop::Loop(const Call& call, const TypePtr& type, ErrorMode mode, absl::TimeZone zone, size_t width)
    : row{call, mode, zone, ColumnBuilder(type)}, width_(width) {
  for (const ArrayPtr& arg : call.args) {
    if (arg->null_count() == 0) continue;
    valid_.resize(call.rows, 1);
    if (arg->null_count() == arg->length()) {
      std::ranges::fill(valid_, 0);
      break;
    }
    uint8_t* valid = valid_.data();
    const uint8_t* bits = arg->null_bitmap_data();
    for (int64_t i = 0, offset = arg->offset(), rows = call.rows; i < rows; ++i) {
      valid[i] &= static_cast<uint8_t>(arrow::bit_util::GetBit(bits, offset + i));
    }
  }
  if (!valid_.empty()) present = valid_.data();
  if (width == 0) return;
  buffer_ = Unwrap(arrow::AllocateBuffer(call.rows * static_cast<int64_t>(width)));
  values = buffer_->mutable_data();
  if (present != nullptr) std::memset(values, 0, buffer_->size());
}

void Loop::SetNull(int64_t index) {
  if (width_ == 0) return row.out.AppendNull();
  valid_.resize(row.call.rows, 1);
  valid_[index] = 0;
  std::memset(static_cast<char*>(values) + (index * width_), 0, width_);
}

ArrayPtr Loop::Finish() {
  if (width_ == 0) return row.out.Finish();
  const TypePtr& type = row.out.type();
  const int64_t rows = row.call.rows;
  if (type->id() == arrow::Type::BOOL) {
    buffer_ = PackBits(values, rows);
  } else if (type->id() == arrow::Type::FLOAT && width_ == sizeof(double)) {
    buffer_ = Convert<double, float>(values, rows);
  } else if (type->byte_width() != width_) {
    TAILRACE_CHECK(width_ == sizeof(int64_t) && type->byte_width() < width_);
    constexpr std::array kNarrow = {Convert<int64_t, int8_t>, Convert<int64_t, int16_t>,
                                    Convert<int64_t, int32_t>};
    buffer_ = kNarrow[type->byte_width() / 2](values, rows);
  }
  return arrow::MakeArray(arrow::ArrayData::Make(
      type, rows, {valid_.empty() ? nullptr : PackBits(valid_.data(), rows), buffer_}));
}

Bind WithSignature(std::vector<TypePtr> args, std::vector<ArrayPtr> defaults, TypePtr result,
                   Kernel (*make)(const Binder&, TypePtr)) {
  return [=](Binder& binder) {
    const auto count = static_cast<int>(args.size());
    const int least = count - static_cast<int>(defaults.size());
    binder.ExpectArguments(least, count);
    while (binder.size() < count) binder.AddArgument(defaults[binder.size() - least]);
    TypePtr type = result;
    for (int arg = 0; arg < count; ++arg) {
      if (args[arg]) {
        binder.Coerce(arg, args[arg]);
      } else {
        binder.CoerceToAnyTimestamp(arg);
        if (!type) type = binder.type(arg);
      }
    }
    return make(binder, type);
  };
}

}  // namespace rows_internal

void CheckResultSize(Int128 size, int64_t limit) {
  if (size <= limit) return;
  Fail(ErrorKind::kRuntime, "EXCEED_LIMIT_LENGTH",
       "A function's result would be longer than the limit of {}.", limit);
}

void AppendToResult(std::string& result, Text repeated, Text piece) {
  CheckResultSize(result.size() + repeated.size() + piece.size(), kMaxResultBytes);
  result.append(repeated).append(piece);
}

Kernel EachRow(const Binder& binder, TypePtr type, int strict, std::function<void(Row&)> body) {
  strict = std::min(strict, binder.size());
  return {type, true,
          [body = std::move(body), type, strict, mode = binder.mode,
           zone = binder.zone](const Call& call) {
            const Call strict_part = {call.args.first(strict), call.rows, call.batch};
            rows_internal::Loop loop(strict_part, type, mode, zone, 0);
            Row row{call, mode, zone, ColumnBuilder(type)};
            for (; row.index < call.rows; ++row.index) {
              row.text.clear();
              if (loop.present == nullptr || loop.present[row.index] != 0) {
                body(row);
              } else {
                row.out.AppendNull();
              }
            }
            return row.out.Finish();
          }};
}

ArrayPtr IntConstant(int32_t value) { return IntegerConstant(value, arrow::int32()); }

}  // namespace tailrace
