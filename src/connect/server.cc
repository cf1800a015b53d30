#include "connect/server.h"

#include <algorithm>
#include <chrono>

#include <absl/strings/strip.h>
#include <fmt/format.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/impl/proto_utils.h>
#include <grpcpp/support/method_handler.h>
#include <grpcpp/support/sync_stream.h>

#include "connect/sessions.h"
#include "connect/status.h"

namespace tailrace::connect {

// A request that is parsed with room for deep plans. Protobuf's own limit is about 50 DataFrame
// calls, and gRPC offers no setting for it.
template <typename Message>
struct Deep {
  Message message;
  bool parsed = false;
};

}  // namespace tailrace::connect

template <typename Message>
class grpc::SerializationTraits<tailrace::connect::Deep<Message>> {
 public:
  static Status Deserialize(ByteBuffer* buffer, tailrace::connect::Deep<Message>* request) {
    {
      ProtoBufferReader reader(buffer);
      google::protobuf::io::CodedInputStream input(&reader);
      input.SetRecursionLimit(2 * tailrace::ast::kMaxDepth);
      request->parsed = request->message.ParseFromCodedStream(&input);
    }
    buffer->Clear();
    return Status::OK;
  }
};

namespace tailrace::connect {
namespace {

using grpc::ServerContext;
using grpc::internal::RpcMethod;
using Writer = grpc::ServerWriter<Response>;

template <typename Request>
Sessions::Key KeyOf(const Request& request) {
  return {request.user_context().user_id(), request.session_id()};
}

template <typename Message>
const Message& Parsed(const Deep<Message>& request) {
  if (!request.parsed) {
    FailAnalysis("PLAN_TOO_LARGE",
                 "The request is damaged, or its plan is over the limit of {} levels.",
                 ast::kMaxDepth);
  }
  return request.message;
}

std::string_view TokenOf(const ServerContext& context) {
  const auto given = context.client_metadata().find("authorization");
  if (given == context.client_metadata().end()) return "";
  std::string_view value(given->second.data(), given->second.size());
  return absl::ConsumePrefix(&value, "Bearer ") ? value : "";
}

std::shared_ptr<grpc::ServerCredentials> CredentialsFor(const std::optional<TlsIdentity>& tls) {
  if (!tls) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options;
  options.pem_key_cert_pairs.emplace_back(tls->key, tls->certificates);
  return grpc::SslServerCredentials(options);
}

// Registers its methods as generated code would, but with Deep requests.
class Service : public grpc::Service {
 public:
  Service(Engine& engine, pipelines::Graphs& graphs, Access access)
      : sessions_(engine, graphs), access_(std::move(access)) {
    AddStreaming("/spark.connect.SparkConnectService/ExecutePlan", &Service::Execute);
    AddStreaming("/spark.connect.SparkConnectService/ReattachExecute", &Service::Reattach);
    AddUnary("/spark.connect.SparkConnectService/ReleaseExecute", &Service::Release);
    AddUnary("/spark.connect.SparkConnectService/Interrupt", &Service::Interrupt);
    AddUnary("/spark.connect.SparkConnectService/AnalyzePlan", &Service::Analyze);
    AddUnary("/spark.connect.SparkConnectService/Config", &Service::Config);
    AddUnary("/spark.connect.SparkConnectService/ArtifactStatus", &Service::ArtifactStatus);
    AddUnary("/spark.connect.SparkConnectService/ReleaseSession", &Service::ReleaseSession);
    AddMethod(new grpc::internal::RpcServiceMethod(
        "/spark.connect.SparkConnectService/AddArtifacts", RpcMethod::CLIENT_STREAMING,
        new grpc::internal::ClientStreamingHandler<Service, pb::AddArtifactsRequest,
                                                   pb::AddArtifactsResponse>(
            [](Service* self, ServerContext* context, auto* reader, auto* response) {
              return self->Guarded(*context, [&] { self->AddArtifacts(*reader, *response); });
            },
            this)));
  }

  Sessions& sessions() { return sessions_; }

 private:
  template <typename Request, typename Result>
  void AddUnary(const char* name, void (Service::*handle)(const Request&, Result&)) {
    AddMethod(new grpc::internal::RpcServiceMethod(
        name, RpcMethod::NORMAL_RPC,
        new grpc::internal::RpcMethodHandler<Service, Deep<Request>, Result>(
            [handle](Service* self, ServerContext* context, const Deep<Request>* request,
                     Result* result) {
              return self->Guarded(*context, [&] { (self->*handle)(Parsed(*request), *result); });
            },
            this)));
  }

  template <typename Request>
  void AddStreaming(const char* name,
                    void (Service::*handle)(const Request&, ServerContext&, Writer&)) {
    AddMethod(new grpc::internal::RpcServiceMethod(
        name, RpcMethod::SERVER_STREAMING,
        new grpc::internal::ServerStreamingHandler<Service, Deep<Request>, Response>(
            [handle](Service* self, ServerContext* context, const Deep<Request>* request,
                     Writer* writer) {
              return self->Guarded(*context,
                                   [&] { (self->*handle)(Parsed(*request), *context, *writer); });
            },
            this)));
  }

  grpc::Status Guarded(const ServerContext& context, const std::function<void()>& call) const {
    if (!access_.Admits(TokenOf(context))) {
      return {grpc::StatusCode::UNAUTHENTICATED, "The authentication token is missing or wrong."};
    }
    try {
      call();
      return grpc::Status::OK;
    } catch (...) {
      return ToStatus(CurrentError());
    }
  }

  template <typename Request, typename Result>
  std::shared_ptr<RemoteSession> Open(const Request& request, Result& result) {
    auto remote = sessions_.Open(KeyOf(request));
    const std::string& known = request.client_observed_server_side_session_id();
    if (!known.empty() && known != remote->server_side_id) {
      Fail(ErrorKind::kExecution, "INVALID_HANDLE.SESSION_CHANGED",
           "The session was closed, or the server has restarted. Make a new SparkSession.");
    }
    result.set_session_id(request.session_id());
    result.set_server_side_session_id(remote->server_side_id);
    return remote;
  }

  static std::shared_ptr<Operation> FindOperation(RemoteSession& remote, const std::string& id) {
    const std::scoped_lock lock(remote.mutex);
    const auto found = remote.operations.find(id);
    return found == remote.operations.end() ? nullptr : found->second;
  }

  static void Forget(RemoteSession& remote, const std::string& id) {
    std::unique_lock lock(remote.mutex);
    const auto entry = remote.operations.extract(id);
    lock.unlock();
    if (entry) entry.mapped()->Cancel();
  }

  void Execute(const pb::ExecutePlanRequest& request, ServerContext& context, Writer& writer) {
    Response header;
    const auto remote = Open(request, header);
    const std::string id = request.has_operation_id() ? request.operation_id() : NewUuid();
    header.set_operation_id(id);
    const bool reattachable = std::ranges::any_of(
        request.request_options(),
        [](const auto& option) { return option.reattach_options().reattachable(); });
    std::unique_lock lock(remote->mutex);
    if (remote->operations.contains(id)) {
      Fail(ErrorKind::kExecution, "INVALID_HANDLE.OPERATION_ALREADY_EXISTS",
           "The operation {} exists.", id);
    }
    const auto operation = std::make_shared<Operation>(
        header, std::vector<std::string>(request.tags().begin(), request.tags().end()),
        [&remote = *remote, plan = request.plan(), user = request.user_context(),
         reattachable](Operation& self) {
          ExecutePlan(remote, plan, user, self);
          Response complete;
          complete.mutable_result_complete();
          if (reattachable) self.Send(std::move(complete));
        });
    if (reattachable) remote->operations[id] = operation;
    lock.unlock();
    Stream(*operation, 0, context, writer);
  }

  void Reattach(const pb::ReattachExecuteRequest& request, ServerContext& context, Writer& writer) {
    Response unused;
    const auto remote = Open(request, unused);
    const auto operation = FindOperation(*remote, request.operation_id());
    if (!operation) {
      Fail(ErrorKind::kExecution, "INVALID_HANDLE.OPERATION_NOT_FOUND", "There is no operation {}.",
           request.operation_id());
    }
    const auto last =
        request.has_last_response_id() ? std::optional(request.last_response_id()) : std::nullopt;
    Stream(*operation, operation->PositionAfter(last), context, writer);
  }

  static void Stream(const Operation& operation, int64_t position, ServerContext& context,
                     Writer& writer) {
    while (!context.IsCancelled()) {
      const Operation::Next next = operation.Read(position);
      if (next.ended || (next.response && !writer.Write(*next.response))) return;
      if (next.response) ++position;
    }
  }

  // It can arrive after its session has closed, which it must not open again.
  void Release(const pb::ReleaseExecuteRequest& request, pb::ReleaseExecuteResponse& result) {
    result.set_session_id(request.session_id());
    const auto remote = sessions_.Find(KeyOf(request));
    if (!remote) return;
    result.set_server_side_session_id(remote->server_side_id);
    if (request.has_release_all()) {
      Forget(*remote, request.operation_id());
    } else if (const auto operation = FindOperation(*remote, request.operation_id())) {
      operation->ReleaseThrough(request.release_until().response_id());
    }
  }

  void Interrupt(const pb::InterruptRequest& request, pb::InterruptResponse& result) {
    const auto remote = Open(request, result);
    const std::scoped_lock lock(remote->mutex);
    for (const auto& [id, operation] : remote->operations) {
      const bool chosen = request.interrupt_type() == pb::InterruptRequest::INTERRUPT_TYPE_ALL ||
                          id == request.operation_id() ||
                          std::ranges::contains(operation->tags(), request.operation_tag());
      if (chosen && operation->Cancel()) result.add_interrupted_ids(id);
    }
  }

  void Analyze(const pb::AnalyzePlanRequest& request, pb::AnalyzePlanResponse& result) {
    AnswerAnalyze(*Open(request, result), request, result);
  }

  void Config(const pb::ConfigRequest& request, pb::ConfigResponse& result) {
    AnswerConfig(Open(request, result)->session.conf(), request.operation(), result);
  }

  void ReleaseSession(const pb::ReleaseSessionRequest& request,
                      pb::ReleaseSessionResponse& result) {
    result.set_session_id(request.session_id());
    if (const auto remote = sessions_.Find(KeyOf(request))) {
      result.set_server_side_session_id(remote->server_side_id);
    }
    sessions_.Close(KeyOf(request));
  }

  void ArtifactStatus(const pb::ArtifactStatusesRequest& request,
                      pb::ArtifactStatusesResponse& result) {
    const auto remote = Open(request, result);
    for (const std::string& name : request.names()) {
      (*result.mutable_statuses())[name].set_exists(remote->blobs.Find(name) != nullptr);
    }
  }

  void AddArtifacts(grpc::ServerReader<pb::AddArtifactsRequest>& reader,
                    pb::AddArtifactsResponse& result) {
    std::shared_ptr<RemoteSession> remote;
    std::vector<std::pair<std::string, std::string>> artifacts;
    for (pb::AddArtifactsRequest request; reader.Read(&request);) {
      remote = Open(request, result);
      for (const auto& whole : request.batch().artifacts())
        artifacts.emplace_back(whole.name(), whole.data().data());
      if (request.has_begin_chunk()) {
        artifacts.emplace_back(request.begin_chunk().name(),
                               request.begin_chunk().initial_chunk().data());
      }
      if (!artifacts.empty()) artifacts.back().second += request.chunk().data();
    }
    for (auto& [name, bytes] : artifacts) {
      if (name.starts_with("pyfiles/")) {
        remote->python_files.Add(name.substr(name.find('/') + 1), bytes, remote->session.conf());
      } else if (name.starts_with("cache/")) {
        remote->blobs.Put(name, std::move(bytes));
      } else {
        Refuse("addArtifact of anything but a Python file");
      }
      auto& summary = *result.add_artifacts();
      summary.set_name(name);
      summary.set_is_crc_successful(true);
    }
  }

  Sessions sessions_;
  const Access access_;
};

}  // namespace

struct Server::Running {
  Service service;
  std::unique_ptr<grpc::Server> server;
};

Server::Server(Engine& engine, pipelines::Graphs& graphs, const ServerOptions& options)
    : running_(new Running{Service(engine, graphs, options.access)}) {
  const Access& access = options.access;
  access.RequireSafe("A client can read and write this machine's files");
  const std::string address = access.Address(options.port);
  grpc::ServerBuilder builder;
  builder.AddListeningPort(address, CredentialsFor(access.tls), &port_);
  // A job and the workers of foreachBatch call back, and no certificate need name "localhost".
  constexpr std::string_view kLocalhost[] = {"127.0.0.1", "localhost", "0.0.0.0", "::"};
  const bool serves_locals = !access.tls && std::ranges::contains(kLocalhost, access.host);
  if (!serves_locals)
    builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &local_port_);
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.SetMaxReceiveMessageSize(128 << 20);
  builder.RegisterService(&running_->service);
  running_->server = builder.BuildAndStart();
  if (!running_->server || port_ == 0) {
    Fail(ErrorKind::kExecution, "CANNOT_LISTEN", "Cannot listen on {}. Is the port in use?",
         address);
  }
  if (serves_locals) local_port_ = port_;
  running_->service.sessions().SetAddress(
      {{"address", fmt::format("127.0.0.1:{}", local_port_)}, {"token", access.token}});
}

Server::~Server() {
  // Long enough for clients that wait on a query to hear that it has ended.
  running_->server->Shutdown(std::chrono::system_clock::now() + std::chrono::milliseconds(500));
}

}  // namespace tailrace::connect
