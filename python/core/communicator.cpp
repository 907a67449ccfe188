#include "communicator.h"

#include <nanobind/ndarray.h>

namespace lamina::python {
namespace {

template <class Value>
auto borrowed(std::span<Value> values) {
  return nb::ndarray<nb::numpy, Value>(values.data(), {values.size()})
      .cast(nb::rv_policy::reference);
}

template <class Byte, class Given>
std::span<Byte> as_numbers(std::span<Given> bytes) {
  return {reinterpret_cast<Byte*>(bytes.data()), bytes.size()};
}

/// lamina calls it, and may destroy it, without the GIL.
class PythonCommunicator final : public Communicator {
 public:
  explicit PythonCommunicator(nb::object ranks)
      : rank_(nb::cast<int>(ranks.attr("rank"))),
        size_(nb::cast<int>(ranks.attr("size"))),
        ranks_(std::move(ranks)) {}
  PythonCommunicator(const PythonCommunicator&) = delete;
  PythonCommunicator& operator=(const PythonCommunicator&) = delete;
  ~PythonCommunicator() override {
    const nb::gil_scoped_acquire gil;
    ranks_.reset();
  }

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }

  void sum(std::span<float> values) override {
    const nb::gil_scoped_acquire gil;
    ranks_.attr("sum")(borrowed(values));
  }

  void gather(std::span<const std::byte> own, std::span<std::byte> all) override {
    const nb::gil_scoped_acquire gil;
    ranks_.attr("gather")(borrowed(as_numbers<const std::uint8_t>(own)),
                          borrowed(as_numbers<std::uint8_t>(all)));
  }

 private:
  int rank_;
  int size_;
  nb::object ranks_;
};

}  // namespace

std::shared_ptr<Communicator> communicator_in(const Settings& settings) {
  nb::object ranks = settings["communicator"];
  return ranks.is_none() ? nullptr : std::make_shared<PythonCommunicator>(std::move(ranks));
}

}  // namespace lamina::python
