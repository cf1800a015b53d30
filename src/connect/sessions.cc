#include "connect/sessions.h"

namespace tailrace::connect {

Sessions::~Sessions() {
  // A query that stops closes its function's session, so the map must still be here.
  std::unique_lock lock(mutex_);
  const auto all = sessions_;
  lock.unlock();
  for (const auto& [key, remote] : all) Close(key);
}

void Sessions::SetAddress(Options address) {
  const std::scoped_lock lock(mutex_);
  address_ = std::move(address);
}

BatchSession Sessions::OpenCopy(Session& original) {
  const Key key{"", NewUuid()};
  const std::shared_ptr<RemoteSession> remote = Open(key);
  BatchSession copy{
      std::shared_ptr<Session>(&remote->session, [this, key, remote](Session*) { Close(key); })};
  for (const Options values = original.conf().explicit_values();
       const auto& [name, value] : values.entries())
    copy.session->conf().Set(name, value, true);
  copy.session->UseDatabase({original.names().session.database});
  const std::scoped_lock lock(mutex_);
  copy.address = address_;
  copy.address.Set("session", key.second);
  return copy;
}

std::shared_ptr<RemoteSession> Sessions::Open(const Key& key) {
  if (auto session = Find(key)) return session;
  const int64_t now = SystemClock().Now();
  const std::scoped_lock lock(mutex_);
  // Clients that vanish never close theirs. One with a running query is not idle.
  std::erase_if(sessions_, [&](const auto& entry) {
    constexpr int64_t kIdleLimit = 3600 * kMicrosPerSecond;
    return entry.second->last_used < now - kIdleLimit && entry.second.use_count() == 1 &&
           entry.second->session.queries().Active().empty();
  });
  std::shared_ptr<RemoteSession>& session = sessions_[key];
  if (!session) session = std::make_shared<RemoteSession>(engine_, *this);
  session->last_used = now;
  return session;
}

std::shared_ptr<RemoteSession> Sessions::Find(const Key& key) {
  const std::scoped_lock lock(mutex_);
  const auto found = sessions_.find(key);
  if (found == sessions_.end()) return nullptr;
  found->second->last_used = SystemClock().Now();
  return found->second;
}

void Sessions::Close(const Key& key) {
  std::unique_lock lock(mutex_);
  const auto entry = sessions_.extract(key);
  lock.unlock();
  if (!entry) return;
  RemoteSession& remote = *entry.mapped();
  remote.session.queries().StopAll();
  const std::scoped_lock operations(remote.mutex);
  for (const auto& [id, operation] : remote.operations) operation->Cancel();
}

}  // namespace tailrace::connect
