// The Python module through which a Ray actor holds a Host.
#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>

#include "base/error.h"
#include "host/host.h"

namespace tailrace::host {
namespace {

namespace nb = nanobind;

std::string_view ViewOf(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

void MakeHost(Host* place, int index, int hosts, int threads, int64_t memory, double node_fraction,
              nb::callable post) {
  // The reference is never given back: a host lasts as long as its process.
  const auto post_in_python = [post = post.release()](int host, const std::string& run,
                                                      std::string_view message) {
    const nb::gil_scoped_acquire python;
    try {
      post(host, run, nb::bytes(message.data(), message.size()));
    } catch (const nb::python_error& error) {
      Fail(ErrorKind::kExecution, "WORKER_LOST", "Cannot send to worker {}: {}", host,
           nb::str(error.value()).c_str());
    }
  };
  new (place) Host({index, hosts}, threads, memory, node_fraction, post_in_python);
}

nb::bytes Answer(Host& host, const nb::bytes& request) {
  std::string reply;
  {
    const std::string_view bytes = ViewOf(request);
    const nb::gil_scoped_release others_may_run;
    reply = host.Answer(bytes);
  }
  return nb::bytes(reply.data(), reply.size());
}

void Deliver(Host& host, const std::string& run, const nb::bytes& message) {
  const std::string_view bytes = ViewOf(message);
  const nb::gil_scoped_release others_may_run;
  host.Deliver(run, bytes);
}

}  // namespace

NB_MODULE(tailrace_host, module) {
  nb::class_<Host>(module, "Host")
      .def("__init__", MakeHost)
      .def("answer", Answer)
      .def("deliver", Deliver)
      .def("abort", &Host::Abort, nb::call_guard<nb::gil_scoped_release>());
}

}  // namespace tailrace::host
