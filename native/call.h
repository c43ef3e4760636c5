#pragma once

#include <vector>

#include "elements.h"

/** What a kernel is given. src/backends/cpu/ writes the numbers in the order that it reads them. */
struct Call {
  std::vector<Elements> inputs, outputs;
  const Index* numbers;
  const float* constants;

  Index next() { return *numbers++; }
  float nextConstant() { return *constants++; }
};
