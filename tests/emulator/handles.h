#pragma once

namespace lamina::emulator {

/// Makes a handle with no state behind it, and returns the status that means success in every one
/// of CUDA's libraries.
template <class Status, class Opaque>
Status make_stateless(Opaque** handle) {
  static int nothing;
  *handle = reinterpret_cast<Opaque*>(&nothing);
  return Status{};
}

}  // namespace lamina::emulator
