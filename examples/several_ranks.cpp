// One model, trained by all the ranks of an MPI job:  mpirun -n 4 build/example_several_ranks

#include <lamina/lamina.h>
#include <lamina/mpi.h>

#include <iostream>
#include <print>

using namespace lamina;

namespace {

bool learns(MPI_Comm ranks) {
  const std::shared_ptr<Communicator> communicator = mpi_communicator(ranks);
  // Every rank has all the data and the same starting weights, and takes its slice of each batch.
  const Dataset data = make_circles();
  Model model = sequential(2, {Linear{32}, BatchNorm{}, ReLU{}, Dropout{0.1f}, Linear{1}});
  Trainer trainer(model, BCEWithLogits{}, Adam{.lr = 0.02}, {.communicator = communicator});
  trainer.fit(data, {.epochs = 30, .batch_size = 200});

  const double accuracy = trainer.evaluate(data).accuracy.value_or(0);
  if (communicator->rank() == 0)
    std::println("{} ranks reached an accuracy of {:.3f}", communicator->size(), accuracy);
  return accuracy > 0.9;
}

}  // namespace

int main(int argc, char** argv) try {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  const bool has_learnt = learns(MPI_COMM_WORLD);
  MPI_Finalize();
  return has_learnt ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  MPI_Abort(MPI_COMM_WORLD, 1);
}
