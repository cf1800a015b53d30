#include "pipelines/spec.h"

#include <algorithm>
#include <set>

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>
#include <yaml-cpp/yaml.h>

#include "pipelines/problems.h"

namespace tailrace::pipelines {
namespace {

namespace fs = std::filesystem;

bool IsDefinitions(const fs::path& file) {
  return ExtensionOf(file) == ".sql" || ExtensionOf(file) == ".py";
}

fs::path SpecIn(const fs::path& folder) {
  const fs::path yaml = folder / "spark-pipeline.yaml";
  const fs::path yml = folder / "spark-pipeline.yml";
  if (fs::exists(yaml) == fs::exists(yml)) {
    FailAnalysis(
        fs::exists(yaml) ? "MULTIPLE_PIPELINE_SPEC_FILES_FOUND" : "PIPELINE_SPEC_FILE_NOT_FOUND",
        "{} needs one spark-pipeline.yaml or spark-pipeline.yml. `tailrace init` writes one.",
        folder.string());
  }
  return fs::exists(yaml) ? yaml : yml;
}

class SpecReader {
 public:
  explicit SpecReader(const fs::path& file)
      : file_(file), spec_{file.parent_path(), file.parent_path().filename()} {}

  Spec Read() {
    YAML::Node fields;
    try {
      fields = YAML::LoadFile(file_);
    } catch (const YAML::Exception& error) {
      problems_.Add({file_, error.mark.line + 1},
                    Error(ErrorKind::kParse, "PIPELINE_SPEC_INVALID", error.msg));
    }
    Check(fields, [&] {
      Require(fields.IsMap() || fields.IsNull(), "fields such as `name: sales`");
      for (const auto& field : fields)
        Check(field.first, [&] { ReadField(Text(field.first), field.second); });
    });
    problems_.ThrowIfAny();
    if (!has_libraries_) AddFolder(spec_.root);
    spec_.files.assign(files_.begin(), files_.end());
    return spec_;
  }

 private:
  template <typename Step>
  void Check(const YAML::Node& node, Step step) {
    problems_.Check({file_, node.Mark().line + 1}, step);
  }

  static void Require(bool holds, std::string_view expected) {
    if (!holds) FailAnalysis("PIPELINE_SPEC_INVALID", "Expected {}.", expected);
  }

  static std::string Text(const YAML::Node& node) {
    Require(node.IsScalar(), "one value, and no list or map");
    return node.Scalar();
  }

  void ReadField(const std::string& name, const YAML::Node& value) {
    if (value.IsNull()) return;
    if (name == "name") {
      spec_.name = Text(value);
    } else if (name == "storage") {
      spec_.storage =
          Text(value).contains(":/") ? Text(value) : (spec_.root / Text(value)).string();
    } else if (name == "catalog") {
      spec_.catalog = Text(value);
    } else if (name == "database" || name == "schema") {
      spec_.database = Text(value);
    } else if (name == "continuous") {
      Require(YAML::convert<bool>::decode(value, spec_.continuous), "true or false");
    } else if (name == "configuration" || name == "spark_conf") {
      Require(value.IsMap(), "keys with their values");
      for (const auto& entry : value)
        Check(entry.first, [&] { spec_.conf.Set(Text(entry.first), Text(entry.second)); });
    } else if (name == "libraries") {
      Require(has_libraries_ = value.IsSequence(), "a list");
      for (const YAML::Node& library : value) Check(library, [&] { AddLibrary(library); });
    } else {
      FailAnalysis(
          "PIPELINE_SPEC_UNEXPECTED_FIELD",
          "There is no field `{}`. The fields are name, storage, catalog, database, continuous, "
          "configuration and libraries.",
          name);
    }
  }

  void AddLibrary(const YAML::Node& library) {
    Require(
        library.IsMap() && library["glob"] && library["glob"].IsMap() && library["glob"]["include"],
        "`- glob: {include: PATH}`");
    const std::string pattern = Text(library["glob"]["include"]);
    const std::string_view fixed = pattern == "**" ? "" : absl::StripSuffix(pattern, "/**");
    if (fixed.find_first_of("*?[") != std::string::npos) {
      FailAnalysis("PIPELINE_SPEC_INVALID_GLOB_PATTERN",
                   "`{}` must be a file, or a folder followed by /**.", pattern);
    }
    const fs::path path = (spec_.root / fixed).lexically_normal();
    if (fs::is_directory(path)) return AddFolder(path);
    if (!fs::exists(path) || !IsDefinitions(path))
      FailAnalysis("PIPELINE_LIBRARY_NOT_FOUND", "{} is not a folder, a SQL file or a Python file.",
                   path.string());
    files_.insert(path.lexically_relative(spec_.root));
  }

  void AddFolder(const fs::path& folder) {
    for (auto entry = fs::recursive_directory_iterator(folder); entry != fs::end(entry); ++entry) {
      const fs::path& path = entry->path();
      if (path.filename().string().starts_with('.') || fs::exists(path / "pyvenv.cfg")) {
        entry.disable_recursion_pending();
      } else if (entry->is_regular_file() && IsDefinitions(path)) {
        files_.insert(path.lexically_relative(spec_.root));
      }
    }
  }

  const fs::path file_;
  Spec spec_;
  Problems problems_;
  bool has_libraries_ = false;
  std::set<fs::path> files_;
};

}  // namespace

Spec LoadSpec(const fs::path& path) {
  const fs::path full = fs::canonical(path);
  if (fs::is_directory(full)) return SpecReader(SpecIn(full)).Read();
  if (!IsDefinitions(full)) return SpecReader(full).Read();
  return {.root = full.parent_path(), .name = full.stem(), .files = {full.filename()}};
}

std::string ExtensionOf(const fs::path& file) {
  return absl::AsciiStrToLower(file.extension().string());
}

}  // namespace tailrace::pipelines
