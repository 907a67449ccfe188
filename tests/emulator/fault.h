#pragma once

#include <string_view>
#include <typeinfo>

namespace lamina::emulator {

/// Reports what a GPU would have done silently wrong, and aborts so that nothing can swallow it.
[[noreturn]] void fault(std::string_view problem);

/// While it lives, faults and crashes name the kernel, and the block and thread that ran last.
class Blame {
 public:
  explicit Blame(const std::type_info& signature);
  Blame(const Blame&) = delete;
  Blame& operator=(const Blame&) = delete;
  ~Blame();
};

}  // namespace lamina::emulator
