#pragma once

#include <atomic>
#include <map>
#include <string>

#include "connect/blobs.h"
#include "connect/protocol.h"
#include "session/session.h"
#include "sql/statement.h"

namespace tailrace::connect {

// Turns one request's messages into unresolved plans. Relations that are really commands, such as
// show() and catalog calls, are carried out here and become their results.
class Translator {
 public:
  Translator(Session& session, const Blobs& blobs, const std::atomic<bool>& cancelled)
      : session_(session),
        blobs_(blobs),
        cancelled_(cancelled),
        settings_(session.conf().settings()) {}

  ast::RelationPtr Translate(const pb::Relation& relation);
  ast::ExprPtr Translate(const pb::Expression& expr);
  sql::Statement Parse(const pb::SQL& query);

  // The plan id of each DataFrame.observe, by its name.
  std::map<std::string, int64_t> observed;
  // Of queries that were run in translating.
  std::vector<Observation> observations;

 private:
  ast::RelationPtr TranslateBody(const pb::Relation& relation);
  ast::RelationPtr Read(const pb::Read& read) const;
  ast::RelationPtr Local(const pb::Relation& relation) const;
  ast::RelationPtr Join(const pb::Join& join);
  ast::RelationPtr SetOperation(const pb::SetOperation& operation);
  ast::RelationPtr Show(const pb::ShowString& show);
  ast::Exprs Translate(const google::protobuf::RepeatedPtrField<pb::Expression>& exprs);
  std::vector<ast::SortKey> Translate(
      const google::protobuf::RepeatedPtrField<pb::Expression::SortOrder>& orders);
  ast::ExprPtr Function(const std::string& name, ast::Exprs args, bool distinct) const;
  ast::Alias Alias(const pb::Expression::Alias& alias);

  Session& session_;
  const Blobs& blobs_;
  const std::atomic<bool>& cancelled_;
  Settings settings_;
};

ast::RelationPtr AnswerCatalogCall(Session& session, const pb::Catalog& call);

Options ToOptions(const google::protobuf::Map<std::string, std::string>& options);

}  // namespace tailrace::connect
