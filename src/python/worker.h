#pragma once

#include <sys/types.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace tailrace::python {

// On the wire: the kind, a byte that counts the parts, and each part after its 8-byte length.
struct Message {
  enum Kind : char {
    // To the worker.
    kStart = 'S',
    kInput = 'I',
    kEnd = 'E',
    kAbort = 'A',
    // From it. After each of the last four it waits.
    kRows = 'R',
    kStates = 'T',
    kParse = 'P',  // A schema's text, to be sent back as JSON.
    kMore = 'M',
    kDone = 'D',
    kError = 'X',
  } kind;
  std::vector<std::string> parts;
};

// A Python process that runs one task after another. Destroying this kills it; so does the engine's
// death. One thread may send while another receives.
class Worker {
 public:
  // An idle worker that imports from `path`, or else a new one.
  static std::unique_ptr<Worker> Borrow(const std::string& path);
  // For one that is between tasks.
  static void Return(std::unique_ptr<Worker> worker);

  explicit Worker(std::string path);
  Worker(const Worker&) = delete;
  ~Worker();

  // Both fail if the process has died.
  void Send(const Message& message);
  Message Receive(const std::atomic<bool>* cancelled);

 private:
  void Read(char* into, size_t size, const std::atomic<bool>* cancelled);
  bool HasHungUp() const;
  // Returns its wait status.
  int End();
  [[noreturn]] void FailDied();

  std::string path_;
  int socket_ = -1;
  std::mutex ending_;
  pid_t process_ = 0;
  int status_ = 0;
};

}  // namespace tailrace::python
