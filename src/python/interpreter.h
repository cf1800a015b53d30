#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace tailrace::python {

// The setting that lists more folders and archives to import from, separated by colons.
inline constexpr const char* kPathKey = "spark.tailrace.python.path";

// PYSPARK_PYTHON, or else python3 if that has PySpark, or else the build's own.
const std::string& Interpreter();

// Starts a program in a process group of its own, with `socket` as its descriptor 3.
pid_t Spawn(std::vector<std::string> command, int socket);

}  // namespace tailrace::python
