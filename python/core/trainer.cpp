#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/shared_ptr.h>

#include "arrays.h"
#include "bindings.h"
#include "communicator.h"
#include "results.h"
#include "settings.h"
#include "shared_model.h"

namespace lamina::python {
namespace {

FitOptions fit_options(const Settings& settings) {
  FitOptions options;
  settings.read("epochs", options.epochs);
  options.batch_size = settings.batch_size().value_or(options.batch_size);
  settings.read("shuffle", options.shuffle);
  settings.read("patience", options.patience);
  options.schedule = settings.schedule().value_or(options.schedule);
  settings.read("warmup_steps", options.warmup_steps);
  const bool resume = settings.find<bool>("resume").value_or(false);
  if (const auto path = settings.find<std::filesystem::path>("checkpoint")) {
    options.checkpoints = {*path, resume};
  } else if (resume) {
    throw Error(ErrorKind::invalid_argument, "resume needs the path of a checkpoint");
  }
  return options;
}

/// A trainer that takes turns with all else that uses its model.
class SharedTrainer {
 public:
  SharedTrainer(std::shared_ptr<SharedModel> shared, nb::dict given) : shared_(std::move(shared)) {
    const Settings settings(std::move(given));
    const std::optional<Loss> loss = settings.loss();
    const std::optional<Optimizer> optimizer = settings.optimizer();
    if (!optimizer) throw nb::type_error("a trainer needs an optimizer");
    const Conditions where = settings.conditions();
    TrainerOptions options = {where.device, where.precision, where.path, where.seed};
    settings.read("clip_norm", options.clip_norm);
    settings.read("frozen", options.frozen);
    options.communicator = communicator_in(settings);
    trainer_ = shared_->use([&](Model& model, Interpreter&) {
      return loss ? std::make_unique<Trainer>(model, *loss, *optimizer, options)
                  : std::make_unique<Trainer>(model, *optimizer, options);
    });
  }
  SharedTrainer(const SharedTrainer&) = delete;
  SharedTrainer& operator=(const SharedTrainer&) = delete;
  ~SharedTrainer() { shared_->retire(std::move(trainer_)); }

  template <class Work>
  auto use(Work work) {
    return shared_->use([&](Model&, Interpreter&) { return work(*trainer_); });
  }

  nb::object fit(const Data& data, const std::optional<Data>& validation, nb::dict given) {
    const Settings settings(std::move(given));
    const nb::object on_epoch = settings["on_epoch"];
    const DataView train = view_of(data);
    FitOptions options = fit_options(settings);
    if (validation) options.validation = view_of(*validation);
    bool has_had_enough = false;
    return to_python(shared_->use([&](Model&, Interpreter& interpreter) {
      options.should_stop = [&] { return has_had_enough || interpreter.has_raised(); };
      if (!on_epoch.is_none()) {
        options.on_epoch = [&](const Epoch& epoch) {
          shared_->lend(interpreter, [&] {
            has_had_enough = static_cast<bool>(nb::bool_(on_epoch(to_python(epoch))));
          });
        };
      }
      return trainer_->fit(train, options);
    }));
  }

 private:
  std::shared_ptr<SharedModel> shared_;
  std::unique_ptr<Trainer> trainer_;
};

}  // namespace

void bind_trainer(nb::module_& module) {
  nb::class_<SharedTrainer>(module, "Trainer")
      .def(nb::init<std::shared_ptr<SharedModel>, nb::dict>())
      .def("fit", &SharedTrainer::fit)
      .def("step",
           [](SharedTrainer& self, const Data& batch) {
             self.use([&](Trainer& trainer) { trainer.step(view_of(batch)); });
           })
      .def("take_metrics",
           [](SharedTrainer& self) {
             return to_python(self.use(std::mem_fn(&Trainer::take_metrics)));
           })
      .def("gradients",
           [](SharedTrainer& self) { return to_numpy(self.use(std::mem_fn(&Trainer::gradients))); })
      .def("forward",
           [](SharedTrainer& self, const Rows& features) {
             return to_numpy(
                 self.use([&](Trainer& trainer) { return trainer.forward(view_of(features)); }));
           })
      .def(
          "forward_into",
          [](SharedTrainer& self, const Rows& features, nb::handle out) {
            const Destination outputs(out);
            self.use([&](Trainer& trainer) { trainer.forward(view_of(features), outputs.span()); });
          })
      .def(
          "backward",
          [](SharedTrainer& self, const Rows& gradient, nb::handle out) {
            const Destination inputs(out);
            self.use([&](Trainer& trainer) { trainer.backward(view_of(gradient), inputs.span()); });
          },
          nb::arg(), nb::arg().none())
      .def("accumulate",
           [](SharedTrainer& self, const Data& batch, double share) {
             self.use([&](Trainer& trainer) { trainer.accumulate(view_of(batch), share); });
           })
      .def("update", [](SharedTrainer& self) { self.use(std::mem_fn(&Trainer::update)); })
      .def("discard_gradients",
           [](SharedTrainer& self) { self.use(std::mem_fn(&Trainer::discard_gradients)); })
      .def("evaluate",
           [](SharedTrainer& self, const Data& data) {
             return to_python(
                 self.use([&](Trainer& trainer) { return trainer.evaluate(view_of(data)); }));
           })
      .def("set_learning_rate",
           [](SharedTrainer& self, double rate) {
             self.use([&](Trainer& trainer) { trainer.set_learning_rate(rate); });
           })
      .def("placement", [](SharedTrainer& self) {
        return to_python(self.use(std::mem_fn(&Trainer::placement)));
      });
}

}  // namespace lamina::python
