#include "connect/operation.h"

#include <chrono>

#include <absl/strings/numbers.h>

namespace tailrace::connect {
namespace {

constexpr std::chrono::microseconds kStep = std::chrono::milliseconds(200);

// A response's id is its position, counted from 1.
int64_t CountThrough(const std::string& response_id) {
  int64_t count = 0;
  return absl::SimpleAtoi(response_id, &count) ? count : -1;
}

[[noreturn]] void FailPosition() {
  Fail(ErrorKind::kExecution, "INVALID_CURSOR.POSITION_NOT_AVAILABLE",
       "The responses from that position on are no longer available.");
}

}  // namespace

Operation::Operation(Response header, std::vector<std::string> tags,
                     std::function<void(Operation&)> work)
    : header_(std::move(header)), tags_(std::move(tags)), thread_([this, work = std::move(work)] {
        std::optional<Error> error;
        try {
          work(*this);
        } catch (...) {
          error = CurrentError();
        }
        const std::scoped_lock lock(mutex_);
        error_ = std::move(error);
        ended_ = true;
        changed_.notify_all();
      }) {}

bool Operation::Cancel() {
  const std::scoped_lock lock(mutex_);
  return !cancelled_.exchange(true) && !ended_;
}

void Operation::Send(Response response) {
  response.MergeFrom(header_);
  const std::scoped_lock lock(mutex_);
  response.set_response_id(std::to_string(released_ + std::ssize(responses_) + 1));
  responses_.push_back(std::make_shared<const Response>(std::move(response)));
  changed_.notify_all();
}

bool Operation::Await(std::optional<int64_t> timeout_millis,
                      const std::function<bool(int64_t)>& wait) const {
  constexpr int64_t kForever = int64_t{1} << 50;
  for (int64_t left = std::min(timeout_millis.value_or(kForever), kForever) * 1000; left > 0;
       left -= kStep.count()) {
    if (wait(std::min(left, kStep.count()))) return true;
    if (cancelled_)
      Fail(ErrorKind::kExecution, "OPERATION_CANCELED", "The operation was cancelled.");
  }
  return wait(0);
}

int64_t Operation::PositionAfter(const std::optional<std::string>& response_id) const {
  const int64_t position = response_id ? CountThrough(*response_id) : 0;
  const std::scoped_lock lock(mutex_);
  if (position < released_ || position > released_ + std::ssize(responses_)) FailPosition();
  return position;
}

Operation::Next Operation::Read(int64_t position) const {
  std::unique_lock lock(mutex_);
  const auto available = [&] { return position < released_ + std::ssize(responses_); };
  changed_.wait_for(lock, kStep, [&] { return ended_ || available(); });
  if (position < released_) FailPosition();
  if (available()) return {responses_[position - released_]};
  if (error_) throw Error(*error_);
  return {.ended = ended_};
}

void Operation::ReleaseThrough(const std::string& response_id) {
  const std::scoped_lock lock(mutex_);
  for (const int64_t count = CountThrough(response_id); released_ < count && !responses_.empty();
       ++released_) {
    responses_.pop_front();
  }
}

}  // namespace tailrace::connect
