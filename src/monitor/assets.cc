#include "monitor/assets.h"

#include <cstddef>

namespace tailrace::monitor {
namespace {

constexpr unsigned char kIndex[] = {
#embed "page/index.html"
};
constexpr unsigned char kStyle[] = {
#embed "page/style.css"
};
constexpr unsigned char kIcon[] = {
#embed "page/icon.svg"
};
constexpr unsigned char kApp[] = {
#embed "page/app.js"
};
constexpr unsigned char kCharts[] = {
#embed "page/charts.js"
};
constexpr unsigned char kDom[] = {
#embed "page/dom.js"
};
constexpr unsigned char kFormat[] = {
#embed "page/format.js"
};
constexpr unsigned char kPipeline[] = {
#embed "page/pipeline.js"
};
constexpr unsigned char kQuery[] = {
#embed "page/query.js"
};
constexpr unsigned char kUplot[] = {
#embed "dist/uPlot.iife.min.js"
};
constexpr unsigned char kUplotStyle[] = {
#embed "dist/uPlot.min.css"
};
constexpr unsigned char kUplotLicense[] = {
#embed "LICENSE"
};

template <size_t kSize>
std::string_view Bytes(const unsigned char (&file)[kSize]) {
  return {reinterpret_cast<const char*>(file), kSize};
}

}  // namespace

std::optional<Asset> FindAsset(std::string_view path) {
  constexpr std::string_view kScript = "text/javascript; charset=utf-8";
  constexpr std::string_view kCss = "text/css; charset=utf-8";
  static const Asset kAssets[] = {
      {"/", "text/html; charset=utf-8", Bytes(kIndex)},
      {"/style.css", kCss, Bytes(kStyle)},
      {"/icon.svg", "image/svg+xml", Bytes(kIcon)},
      {"/app.js", kScript, Bytes(kApp)},
      {"/charts.js", kScript, Bytes(kCharts)},
      {"/dom.js", kScript, Bytes(kDom)},
      {"/format.js", kScript, Bytes(kFormat)},
      {"/pipeline.js", kScript, Bytes(kPipeline)},
      {"/query.js", kScript, Bytes(kQuery)},
      {"/uplot/uplot.js", kScript, Bytes(kUplot)},
      {"/uplot/uplot.css", kCss, Bytes(kUplotStyle)},
      {"/uplot/LICENSE", "text/plain; charset=utf-8", Bytes(kUplotLicense)},
  };
  for (const Asset& asset : kAssets) {
    if (asset.path == path) return asset;
  }
  return std::nullopt;
}

}  // namespace tailrace::monitor
