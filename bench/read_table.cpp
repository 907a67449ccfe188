// Reads one table and prints the seconds that took, for loading.py.

#include <chrono>
#include <cstdio>
#include <exception>

#include "lamina/table.h"

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::fputs("usage: lamina_read_table FILE\n", stderr);
    return 2;
  }
  const auto start = std::chrono::steady_clock::now();
  const lamina::Table table = lamina::read_table(argv[1]);
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  std::printf("%f %lld\n", taken.count(), static_cast<long long>(table.rows()) * table.cols());
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
