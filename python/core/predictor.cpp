#include "lamina/predictor.h"

#include <algorithm>

#include "arrays.h"
#include "bindings.h"
#include "results.h"
#include "settings.h"
#include "shared_model.h"

namespace lamina::python {
namespace {

/// A predictor that hears Ctrl-C between blocks of rows.
class BlockPredictor {
 public:
  using Answer = Matrix (Predictor::*)(MatrixView) const;
  using AnswerInto = void (Predictor::*)(MatrixView, MatrixSpan) const;

  BlockPredictor(SharedModel& shared, nb::dict given)
      : predictor_(open(shared, Settings(std::move(given)))),
        block_rows_(block_rows(shared.network())) {}

  [[nodiscard]] const Predictor& predictor() const { return predictor_; }

  template <Answer Ask>
  [[nodiscard]] nb::object answer(const Rows& rows) const {
    return to_numpy(without_gil(
        [&](Interpreter& interpreter) { return in_blocks(Ask, view_of(rows), interpreter); }));
  }

  template <AnswerInto Ask>
  void answer_into(const Rows& rows, nb::handle out) const {
    const Destination result(out);
    without_gil([&](Interpreter&) { (predictor_.*Ask)(view_of(rows), result.span()); });
  }

 private:
  static Predictor open(SharedModel& shared, const Settings& settings) {
    const Conditions where = settings.conditions();
    const PredictorOptions options = {where.device, where.precision, where.path, settings.loss()};
    return shared.read([&](const Model& model) { return Predictor(model, options); });
  }

  /// About a second's work for a CPU thread, which is also enough to repay starting a GPU.
  static Index block_rows(const Model& model) {
    constexpr Index multiply_adds = Index{1} << 35;
    return std::max<Index>(multiply_adds / std::max<Index>(model.parameter_count(), 1024), 1024);
  }

  Matrix in_blocks(Answer ask, MatrixView features, Interpreter& interpreter) const {
    if (features.rows <= block_rows_) return (predictor_.*ask)(features);
    Matrix whole;
    for (Index first = 0; first < features.rows && !interpreter.has_raised();
         first += block_rows_) {
      const Matrix block =
          (predictor_.*ask)(features.slice(first, std::min(block_rows_, features.rows - first)));
      if (first == 0) whole = Matrix(features.rows, block.cols());
      std::ranges::copy(block.values(), &whole(first, 0));
    }
    return whole;
  }

  Predictor predictor_;
  Index block_rows_;
};

}  // namespace

void bind_predictor(nb::module_& module) {
  nb::class_<BlockPredictor>(module, "Predictor")
      .def(nb::init<SharedModel&, nb::dict>())
      .def("outputs", &BlockPredictor::answer<&Predictor::outputs>)
      .def("probabilities", &BlockPredictor::answer<&Predictor::probabilities>)
      .def("classes", &BlockPredictor::answer<&Predictor::classes>)
      .def("outputs_into", &BlockPredictor::answer_into<&Predictor::outputs>)
      .def("probabilities_into", &BlockPredictor::answer_into<&Predictor::probabilities>)
      .def("input_gradient",
           [](const BlockPredictor& self, const Rows& features, const Rows& gradient) {
             return to_numpy(without_gil([&](Interpreter&) {
               return self.predictor().input_gradient(view_of(features), view_of(gradient));
             }));
           })
      .def("evaluate",
           [](const BlockPredictor& self, const Data& data) {
             return to_python(without_gil(
                 [&](Interpreter&) { return self.predictor().evaluate(view_of(data)); }));
           })
      .def("placement", [](const BlockPredictor& self) {
        return to_python(without_gil([&](Interpreter&) { return self.predictor().placement(); }));
      });
}

}  // namespace lamina::python
