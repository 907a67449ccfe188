// Reads one table and prints the seconds that took, for loading.py.

#include <chrono>
#include <exception>
#include <iostream>
#include <print>

#include "lamina/table.h"

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: lamina_read_table FILE\n";
    return 2;
  }
  const auto start = std::chrono::steady_clock::now();
  const lamina::Table table = lamina::read_table(argv[1]);
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  std::println("{} {}", taken.count(), table.rows() * table.cols());
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
