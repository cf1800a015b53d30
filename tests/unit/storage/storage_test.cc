#include "storage/storage.h"

#include <filesystem>
#include <fstream>
#include <semaphore>

#include <gmock/gmock.h>

#include "base/uuid.h"
#include "support/faulty_storage.h"

namespace tailrace {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

class LocalStorageTest : public testing::Test {
 protected:
  ~LocalStorageTest() override { root_->DeleteFolder(root_.path); }
  const Location root_ = Locate(testing::TempDir(), {}) / NewUuid();
};

TEST_F(LocalStorageTest, PutIfAbsentKeepsTheFirstFileAndLeavesNoOther) {
  const Location file = root_ / "a/b/c";
  EXPECT_TRUE(file->PutIfAbsent(file.path, "first"));
  EXPECT_FALSE(file->PutIfAbsent(file.path, "second"));
  EXPECT_EQ(file->ReadIfExists(file.path), "first");
  file->Put(file.path, "third");
  EXPECT_EQ(file->ReadIfExists(file.path), "third");
  EXPECT_THAT(file->List((root_ / "a/b").path), ElementsAre("c"));
}

TEST_F(LocalStorageTest, StreamKeepsSmallAndLargeWritesInOrder) {
  const std::string path = (root_ / "data").path;
  const std::string large(3 << 20, 'x');
  const auto output = root_->Create(path);
  for (const std::string& part : {std::string("a"), large, std::string("z")}) {
    Check(output->Write(part));
  }
  Check(output->Close());
  EXPECT_TRUE(root_->ReadIfExists(path) == "a" + large + "z");
}

TEST_F(LocalStorageTest, LockIsExclusiveUntilReleased) {
  const std::string path = (root_ / "lock").path;
  StorageHandle lock = root_->TryLock(path);
  EXPECT_NE(lock, nullptr);
  EXPECT_EQ(root_->TryLock(path), nullptr);
  lock.reset();
  EXPECT_NE(root_->TryLock(path), nullptr);
}

TEST_F(LocalStorageTest, WatchReportsAFileOnceItIsWritten) {
  root_->Put((root_ / "old").path, "");
  std::counting_semaphore<> changed(0);
  const StorageHandle watch =
      root_->Watch(root_.path, [&](std::string_view) { changed.release(); });
  const std::string path = (root_ / "new").path;
  std::ofstream file(path);
  EXPECT_TRUE(root_->IsBeingWritten(path));
  file.close();
  EXPECT_FALSE(root_->IsBeingWritten(path));
  EXPECT_TRUE(changed.try_acquire_for(std::chrono::seconds(30)));
}

TEST(LocateTest, NormalisesPathsAndRefusesUnknownSchemes) {
  for (const char* uri : {"/a/b", "file:/a/b/", "file:///a//b", "/a/c/../b"}) {
    EXPECT_EQ(Locate(uri, {}).Uri(), "file:/a/b");
  }
  EXPECT_EQ(Locate("x", {}).path, std::filesystem::current_path() / "x");
  EXPECT_THAT([] { Locate("hdfs://host/a", {}); }, ThrowsMessage<Error>(HasSubstr("`hdfs:`")));
}

TEST(FaultyStorageTest, CrashKeepsWhatWasDurableAndFaultsComeOnCue) {
  const auto store = std::make_shared<FaultyStorage>(1);
  const StorageHandle scheme = store->Register();
  const Location file = Locate("faulty:/t/a", {});
  store->FailCall(1, FaultyStorage::When::kAfterEffect);
  EXPECT_THROW(file->Put(file.path, "kept"), Error);
  const auto output = store->Create("/t/b");
  store->Crash();
  EXPECT_FALSE(output->Close().ok());
  EXPECT_EQ(file->ReadIfExists(file.path), "kept");
  store->SetCapacity(5);
  EXPECT_THROW(file->Put("/t/c", "too much"), Error);
}

}  // namespace
}  // namespace tailrace
