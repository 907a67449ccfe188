#pragma once

// A thread that has never used CUDA counts as being on device 0. To put that back with
// cudaSetDevice would start a context there, which takes hundreds of megabytes of a card that
// nobody asked for. So such a thread borrows another device's primary context from the driver
// instead. The runtime works in whichever context is current, and keeps no trace of it afterwards.

namespace lamina::cuda {

/// Makes the device current. It returns false, with nothing changed, if the thread has a context
/// already or if the driver does not oblige.
bool borrow_context(int device) noexcept;
bool has_borrowed_context(int device) noexcept;
/// Leaves the thread with no context again.
void return_context() noexcept;

}  // namespace lamina::cuda
