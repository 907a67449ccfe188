// Learns a picture from its pixels' coordinates, on the fused path and on the layered one, and
// compares the two. With an argument, it writes what the fused model draws there as a PPM file.

#include <lamina/lamina.h>
#include <algorithm>
#include <cmath>
#include <fstream>
#include <iostream>

namespace {

using namespace lamina;

constexpr Index side = 128;

/// Rings that cross a spiral.
Dataset picture() {
  Dataset pixels = {Matrix(side * side, 2), Matrix(side * side, 3)};
  for (Index i = 0; i < side * side; ++i) {
    const auto [row, col] = std::div(i, side);
    const float x = pixels.features(i, 0) = 2 * static_cast<float>(col) / side - 1;
    const float y = pixels.features(i, 1) = 2 * static_cast<float>(row) / side - 1;
    const float radius = std::hypot(x, y);
    pixels.targets(i, 0) = 0.5f + 0.5f * std::cos(14 * radius);
    pixels.targets(i, 1) = 0.5f + 0.35f * radius * std::sin(3 * std::atan2(y, x) + 6 * radius);
    pixels.targets(i, 2) = 0.5f + 0.5f * x * y;
  }
  return pixels;
}

void write(const char* path, const Matrix& colours) {
  std::ofstream file(path, std::ios::binary);
  file.exceptions(std::ios::failbit | std::ios::badbit);
  file << "P6 " << side << ' ' << side << " 255\n";
  for (const float value : colours.values())
    file.put(static_cast<char>(std::lround(255 * std::clamp(value, 0.0f, 1.0f))));
  file.close();
}

}  // namespace

int main(int argc, char** argv) try {
  // On a GPU the fused path multiplies in 16 bits.
  const DeviceInfo last = devices().back();
  const bool on_gpu = last.device.kind == Device::Kind::cuda &&
                      std::ranges::count(last.precisions, Precision::bf16) > 0;
  const Device device = on_gpu ? last.device : Device::cpu();
  const Precision precision = on_gpu ? Precision::fp16 : Precision::fp32;

  const Dataset pixels = picture();
  const auto loss_on = [&](Path path) {
    Model model = sequential(2, {Linear{64}, Sine(10), Linear{64}, GELU{}, Linear{3}});
    Trainer trainer(model, MSE{}, Adam{.lr = 0.01}, {device, precision, path});
    const History history =
        trainer.fit(pixels, {.epochs = 20, .batch_size = 1024, .schedule = Cosine{}});
    const double loss = trainer.evaluate(pixels).loss;
    std::cout << name(path) << " path: " << -10 * std::log10(loss) << " dB in " << history.seconds
              << " s\n";
    if (path == Path::fused && argc > 1) write(argv[1], Predictor(model).outputs(pixels.features));
    return loss;
  };
  const double layered = loss_on(Path::layered);
  return loss_on(Path::fused) < std::min(1.1 * layered, 1e-3) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
