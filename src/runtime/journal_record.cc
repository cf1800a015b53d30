// The names here are the checkpoint format: see docs/checkpoint-format.md.
#include "runtime/journal_record.h"

#include <stdexcept>

#include <nlohmann/json.hpp>

namespace tailrace {
namespace {

// Offsets and the like are a source's own bytes, which need not be UTF-8.
Json Bytes(std::string_view bytes) { return Json::binary({bytes.begin(), bytes.end()}); }
std::string FromBytes(const Json& json) {
  return {json.get_binary().begin(), json.get_binary().end()};
}

// The library would also take a fraction, and cast it with no check.
int64_t Whole(const Json& json) {
  if (!json.is_number_integer()) throw std::invalid_argument("a whole number is missing");
  return json;
}

// Small enough to be added up.
int64_t Count(const Json& json) {
  const int64_t count = Whole(json);
  if (count < 0 || count > int64_t{1} << 48) throw std::invalid_argument("a count is out of range");
  return count;
}

Json EncodeSegments(const std::vector<Segment>& segments) {
  Json list = Json::array();
  for (const Segment& segment : segments) {
    list.push_back(Json::array({segment.bytes ? Bytes(*segment.bytes) : Json(segment.file),
                                segment.entries, segment.latest_expiry}));
  }
  return list;
}

std::vector<Segment> DecodeSegments(const Json& list) {
  std::vector<Segment> segments;
  for (const Json& item : list) {
    Segment& segment = segments.emplace_back(
        Segment{.entries = Count(item.at(1)), .latest_expiry = Whole(item.at(2))});
    if (item.at(0).is_binary()) {
      segment.bytes = std::make_shared<const std::string>(FromBytes(item.at(0)));
    } else {
      segment.file = item.at(0);
      // Compaction deletes these files.
      if (segment.file.contains('/')) throw std::invalid_argument("a state file is outside it");
    }
  }
  return segments;
}

}  // namespace

std::string JournalRecord::Encode() const {
  Json json;
  json["epoch"] = epoch;
  json["replay_from"] = replay_from;
  json["query_id"] = position.query_id;
  json["conf"] = position.conf;
  json["next_batch"] = position.next_batch;
  json["previous_watermark"] = position.previous_watermark;
  json["watermark"] = position.watermark;
  if (position.held_watermark != 0) json["held_watermark"] = position.held_watermark;
  if (position.taken_over_at) json["taken_over_at"] = *position.taken_over_at;
  for (const char* key : {"offsets", "staged", "states"}) json[key] = Json::object();
  for (const auto& [source, offset] : position.offsets) {
    json["offsets"][source] = offset ? Bytes(*offset) : Json();
  }
  if (position.open) {
    Json& open = json["open"];
    open["timestamp"] = position.open->timestamp;
    open["random_seed"] = position.open->random_seed;
    open["watermark"] = position.open->watermark;
    open["ranges"] = Json::object();
    for (const auto& [source, range] : position.open->ranges) {
      open["ranges"][source] = Json::array({Bytes(range.end_offset), Bytes(range.detail)});
    }
  }
  for (const auto& [role, staged] : position.staged) {
    json["staged"][role] = {{"sink", staged.sink}, {"results", staged.results}};
  }
  for (const auto& [id, state] : states) {
    Json& entry = json["states"][id];
    entry["evicted_through"] = state.base.evicted_through;
    entry["records"] = state.base.records;
    entry["tally"] = state.base.tally;
    entry["base"] = EncodeSegments(state.base.segments);
    entry["changes"] = EncodeSegments(state.changes);
  }
  std::string payload;
  Json::to_cbor(json, payload);
  return payload;
}

JournalRecord JournalRecord::Decode(std::string_view payload) {
  const Json json = Json::from_cbor(payload);
  JournalRecord record{.epoch = Count(json.at("epoch")),
                       .replay_from = Count(json.at("replay_from"))};
  Position& position = record.position;
  position.query_id = json.at("query_id");
  json.at("conf").get_to(position.conf);
  position.next_batch = Count(json.at("next_batch"));
  position.previous_watermark = Whole(json.at("previous_watermark"));
  position.watermark = Whole(json.at("watermark"));
  position.held_watermark = Whole(json.value("held_watermark", Json(0)));
  if (json.contains("taken_over_at")) position.taken_over_at = Count(json["taken_over_at"]);
  for (const auto& [source, offset] : json.at("offsets").items()) {
    position.offsets[source] = offset.is_null() ? std::nullopt : std::optional(FromBytes(offset));
  }
  if (json.contains("open")) {
    const Json& open = json["open"];
    position.open =
        BatchPlan{Whole(open.at("timestamp")), static_cast<uint64_t>(Whole(open.at("random_seed"))),
                  Whole(open.at("watermark"))};
    for (const auto& [source, range] : open.at("ranges").items()) {
      position.open->ranges[source] = {FromBytes(range.at(0)), FromBytes(range.at(1))};
    }
  }
  for (const auto& [role, staged] : json.at("staged").items()) {
    position.staged[role].sink = staged.at("sink");
    staged.at("results").get_to(position.staged[role].results);
  }
  for (const auto& [id, state] : json.at("states").items()) {
    record.states[id] = {
        SavedState{DecodeSegments(state.at("base")), Whole(state.at("evicted_through")),
                   Count(state.at("records")), Whole(state.at("tally"))},
        DecodeSegments(state.at("changes"))};
  }
  return record;
}

}  // namespace tailrace
