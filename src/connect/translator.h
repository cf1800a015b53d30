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
  // Runs a relation that a result is made from.
  BatchResult Run(const ast::RelationPtr& relation);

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
  ast::RelationPtr Aggregate(const pb::Aggregate& aggregate);
  ast::RelationPtr WithRelations(const pb::WithRelations& with);
  // These two return null for a relation of any other kind.
  ast::RelationPtr Reshaping(const pb::Relation& relation);
  ast::RelationPtr PythonRelation(const pb::Relation& relation);
  ast::RelationPtr Show(const pb::ShowString& show);
  ast::Exprs Translate(const google::protobuf::RepeatedPtrField<pb::Expression>& exprs);
  std::vector<ast::SortKey> Translate(
      const google::protobuf::RepeatedPtrField<pb::Expression::SortOrder>& orders);
  ast::ExprPtr Function(const std::string& name, ast::Exprs args, bool distinct) const;
  ast::ExprPtr Over(const pb::Expression::Window& window);
  ast::ExprPtr Subquery(const pb::SubqueryExpression& subquery);
  ast::ExprPtr UserCall(const pb::CommonInlineUserDefinedFunction& call);
  ast::Alias Alias(const pb::Expression::Alias& alias);

  Session& session_;
  const Blobs& blobs_;
  const std::atomic<bool>& cancelled_;
  Settings settings_;
  // The DataFrames that subqueries refer to, by plan id. Each is taken out while it is translated.
  std::map<int64_t, const pb::Relation*> referenced_;
};

ast::RelationPtr AnswerCatalogCall(Session& session, const pb::Catalog& call);

// A function of values, as against one of relations.
UserFunctionPtr ToScalarFunction(const pb::CommonInlineUserDefinedFunction& function);
UserFunctionPtr ToSinkFunction(const pb::StreamingForeachFunction& function, int kind);
OutputMode ToOutputMode(const std::string& name);
Fields ParseFields(std::string_view text);

inline std::vector<std::string> Strings(
    const google::protobuf::RepeatedPtrField<std::string>& list) {
  return {list.begin(), list.end()};
}

inline ast::ExprPtr Long(int64_t value) {
  return ast::MakeExpr(ast::Literal{IntegerConstant(value, arrow::int64())});
}

template <typename Message>
std::optional<int64_t> PlanIdOf(const Message& message) {
  return message.has_plan_id() ? std::optional(message.plan_id()) : std::nullopt;
}

Options ToOptions(const google::protobuf::Map<std::string, std::string>& options);

}  // namespace tailrace::connect
