// Unlike the device tests' main, this one neither looks for a GPU nor installs the simulator.
#include <gtest/gtest.h>

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
