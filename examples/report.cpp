// Trains too small a network, prints what is wrong with it, and writes report.html.

#include <lamina/lamina.h>

#include <iostream>

int main() try {
  using namespace lamina;
  const Dataset data = make_himmelblau();
  const DataView train = data.view().slice(0, 800);
  const DataView validation = data.view().slice(800, 200);

  Model model = sequential(2, parse_layers("2,sigmoid,2,sigmoid,1"));
  const History history = Trainer(model, MSE{}, Adam{.lr = 0.01})
                              .fit(train, {.epochs = 1000, .validation = validation});

  const Diagnosis diagnosis = diagnose(model, history, train, {.validation = validation});
  std::cout << to_string(diagnosis);

  HtmlReport report("Himmelblau's function");
  report.add_diagnosis(diagnosis);
  report.add_history(history);
  report.add_predictions(model, validation, "validation");
  report.add_layers(diagnosis.layers);
  report.save("report.html");
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
