#pragma once

#include <string>

#include "data/input_stream.h"

namespace lamina::data {

/// A stream's text, about a megabyte of whole lines at a time.
class Chunks {
 public:
  /// `start` is what has been read from the stream already.
  Chunks(InputStream& stream, std::string start);

  /// Adds the next lines to `text`, or returns false at the end. The last gets a line end too.
  bool append_to(std::string& text);
  [[nodiscard]] bool done() const { return ended_ && rest_.empty(); }

 private:
  InputStream& stream_;
  std::string rest_;  // Read, but not handed out.
  bool ended_ = false;
};

}  // namespace lamina::data
