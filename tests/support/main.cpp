#include <gtest/gtest.h>

int main(int argc, char** argv) {
  constexpr int skipped = 77;  // Makes CTest say so.
  testing::InitGoogleTest(&argc, argv);
  const int status = RUN_ALL_TESTS();
  return status == 0 && testing::UnitTest::GetInstance()->successful_test_count() == 0 ? skipped
                                                                                       : status;
}
