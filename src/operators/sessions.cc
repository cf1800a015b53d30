// Aggregation by session windows: one record for each key, with a list of its open sessions.
//
// New pieces are appended to the list, which is sorted and merged when it has doubled and at the
// end of a batch. So rows in any order cost O(log n) each, even for one hot key.
#include <algorithm>

#include <arrow/type.h>

#include "base/bytes.h"
#include "operators/event_time.h"
#include "operators/grouping.h"

namespace tailrace {
namespace {

struct Session {
  int64_t start;
  int64_t end;
  std::string_view packed;

  static Session Read(ByteReader& list) {
    return {list.Fixed<int64_t>(), list.Fixed<int64_t>(), list.Sized()};
  }
  void Write(std::string& list) const {
    list.append(BytesOf(start)).append(BytesOf(end));
    PutSized(list, packed);
  }
};

// The value of a record.
struct SessionList {
  uint32_t merged_bytes;  // The list is sorted and merged up to here.
  uint32_t merged_count;
  Blob list;

  static SessionList& Of(Record* record) {
    return *reinterpret_cast<SessionList*>(record->value());
  }
};

class SessionOperator : public GroupingOperator {
 public:
  SessionOperator(const plan::Node& node, OutputMode mode)
      : GroupingOperator(node, mode), key_types_(plan::TypesOf(keys_)) {
    identity_.name = "sessionWindowStateStoreSaveExec";
    options_ = {.layout = {.fixed_bytes = 8, .blobs = 1}, .lists_changes = true};
    key_types_.erase(key_types_.begin());
  }

  int64_t RowsInState() const override { return state_->own_tally(); }

 private:
  void Route(Record* partial, std::vector<Parcel>& parcels) const override {
    const std::string_view key = partial->key();
    if (key[0] == kEncodedNull) return;
    thread_local std::string packed;
    packed.clear();
    aggregates_.layout().Pack(partial->value(), packed);
    ByteRows& values = ParcelFor(key.substr(1 + 2 * kEncodedLongBytes), parcels).values;
    Session{DecodeLong(&key[1]), DecodeLong(&key[1 + kEncodedLongBytes]), packed}.Write(
        values.tail());
    values.EndRow();
  }

  void Receive(Batch&, StateTable& table, const Parcel& parcel, Watermarks watermarks) override {
    std::vector<Record*> records;
    std::vector<int32_t> added;
    table.FindOrAdd(parcel.keys, records, added);
    std::vector<Record*> doubled;
    int64_t late = 0;
    for (int64_t row = 0; row < parcel.keys.size(); ++row) {
      ByteReader piece(parcel.values[row]);
      if (Session::Read(piece).end <= watermarks.late) {
        ++late;
        continue;
      }
      SessionList& sessions = SessionList::Of(records[row]);
      const size_t limit = 2 * size_t{sessions.merged_bytes} + 1024;
      const bool was_within = sessions.list.size() <= limit;
      sessions.list.Append(parcel.values[row], table.arena());
      table.MarkChanged(records[row]);
      if (was_within && sessions.list.size() > limit) doubled.push_back(records[row]);
    }
    counters_.dropped += late;
    Merge(table, doubled);
  }

  // Sorts each record's sessions, and merges those that touch.
  void Merge(StateTable& table, std::span<Record* const> records) {
    struct Run {
      Session session;
      char* value = nullptr;  // Set if it has several pieces.
    };
    Arena scratch;
    std::vector<Session> pieces;
    std::vector<Run> runs;
    std::vector<size_t> run_ends;
    std::vector<char*> targets;
    std::vector<std::string_view> packed;
    for (Record* record : records) {
      pieces.clear();
      for (ByteReader list(SessionList::Of(record).list.view()); !list.done();) {
        pieces.push_back(Session::Read(list));
      }
      std::ranges::sort(pieces, {}, &Session::start);
      const size_t first = runs.size();
      for (const Session& piece : pieces) {
        if (runs.size() == first || piece.start > runs.back().session.end) {
          runs.push_back({piece});
          continue;
        }
        Run& run = runs.back();
        if (run.value == nullptr) {
          targets.push_back(run.value = aggregates_.NewValue(scratch));
          packed.push_back(run.session.packed);
        }
        targets.push_back(run.value);
        packed.push_back(piece.packed);
        run.session.end = std::max(run.session.end, piece.end);
      }
      run_ends.push_back(runs.size());
    }
    aggregates_.Merge(targets, packed, scratch);

    std::string list;
    std::string value;
    int64_t gained = 0;
    for (size_t i = 0, first = 0; i < records.size(); first = run_ends[i++]) {
      list.clear();
      for (Run& run : std::span(runs).subspan(first, run_ends[i] - first)) {
        if (run.value != nullptr) {
          value.clear();
          aggregates_.layout().Pack(run.value, value);
          run.session.packed = value;
        }
        run.session.Write(list);
      }
      gained += Store(table, records[i], list, run_ends[i] - first);
    }
    state_->tally() += gained;
  }

  // Sets a record's merged list. Returns how many sessions it gained.
  int64_t Store(StateTable& table, Record* record, std::string_view list, size_t count) const {
    SessionList& sessions = SessionList::Of(record);
    sessions.list.Assign(list, table.arena());
    sessions.merged_bytes = static_cast<uint32_t>(list.size());
    table.MarkChanged(record);
    if (expires_ && !list.empty()) {
      ByteReader reader(list);
      table.SetExpiry(record, Session::Read(reader).end);
    } else if (expires_ && record->expiry == kNever) {
      table.SetExpiry(record, kBeforeAll);  // All its rows were late.
    }
    return static_cast<int64_t>(count) - std::exchange(sessions.merged_count, count);
  }

  void Emit(StateTable& table, Watermarks watermarks,
            const std::function<void(Chunk)>& emit) override {
    counters_.updated += table.changed_count();
    table.VisitChanged([&](std::span<Record* const> records) { Merge(table, records); });
    if (mode_ == OutputMode::kComplete) {
      return table.VisitAll([&](auto records) { EmitUpTo(kNever, records, emit); });
    }
    table.Expire(watermarks.eviction, [&](std::span<Record* const> records) {
      const std::vector<Closed> closed = EmitUpTo(watermarks.eviction, records, emit);
      int64_t removed = 0;
      std::string open;
      for (size_t i = 0; i < records.size(); ++i) {
        const SessionList& sessions = SessionList::Of(records[i]);
        removed += closed[i].count;
        if (closed[i].bytes == sessions.list.size()) continue;  // The record goes.
        open = sessions.list.view().substr(closed[i].bytes);
        Store(table, records[i], open, sessions.merged_count - closed[i].count);
      }
      counters_.removed += removed;
      state_->tally() -= removed;
    });
  }

  struct Closed {
    size_t bytes = 0;
    uint32_t count = 0;
  };

  // Emits the sessions that end by `watermark`, and says how much of each list they are.
  std::vector<Closed> EmitUpTo(int64_t watermark, std::span<Record* const> records,
                               const std::function<void(Chunk)>& emit) const {
    Arena scratch;
    std::vector<int64_t> starts;
    std::vector<int64_t> ends;
    std::vector<const char*> cursors;
    std::vector<char*> values;
    const auto flush = [&] {
      const TypePtr& time = keys_[0].type->field(0)->type();
      std::vector<ArrayPtr> keys = DecodeRows(key_types_, cursors).columns;
      keys.insert(keys.begin(),
                  WindowColumn(keys_[0].type, TimeColumn(time, std::exchange(starts, {})),
                               TimeColumn(time, std::exchange(ends, {}))));
      emit(Output(std::move(keys), values));
      cursors.clear();
      values.clear();
      scratch.Clear();
    };
    std::vector<Closed> closed(records.size());
    for (size_t i = 0; i < records.size(); ++i) {
      const std::string_view all = SessionList::Of(records[i]).list.view();
      for (ByteReader list(all); !list.done();) {
        const Session session = Session::Read(list);
        if (session.end > watermark) break;
        closed[i] = {all.size() - list.rest().size(), closed[i].count + 1};
        starts.push_back(session.start);
        ends.push_back(session.end);
        cursors.push_back(records[i]->key().data());
        aggregates_.layout().Unpack(session.packed,
                                    values.emplace_back(aggregates_.NewValue(scratch)), scratch);
        if (values.size() == kChunkRows) flush();
      }
    }
    flush();
    return closed;
  }

  std::vector<TypePtr> key_types_;
};

}  // namespace

OperatorPtr MakeSessionAggregate(const plan::Node& node, OutputMode mode) {
  return std::make_unique<SessionOperator>(node, mode);
}

}  // namespace tailrace
