#include <array>

#include "base/names.h"
#include "lamina/loss.h"

namespace lamina {
namespace {

constexpr std::array<std::string_view, std::variant_size_v<Loss>> loss_names = {
    "mse", "l1", "huber", "bce", "cross_entropy"};

}  // namespace

std::string_view name(const Loss& loss) { return loss_names.at(loss.index()); }

Loss parse_loss(std::string_view name) {
  const std::array<Loss, loss_names.size()> losses = {MSE{}, L1{}, Huber{}, BCEWithLogits{},
                                                      CrossEntropy{}};
  return losses.at(find_name(loss_names, name, "loss"));
}

}  // namespace lamina
