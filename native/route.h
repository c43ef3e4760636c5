// How a sum reaches the other ranks. sums.cc gives a route one sum at a time, in the same order on every rank.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

struct TF_OpKernelContext;

/** A place in the work that is queued on a device. */
struct Mark {
  virtual ~Mark() = default;
  virtual void await() const = 0;
};

/** One device's share in a sum. The output may be the input. */
struct Term {
  const void* input;
  void* output;
  /** From here on the input is whole, and the output free. Null if that is so already. */
  std::shared_ptr<Mark> ready;
};

struct Sum {
  /** By replica. */
  std::vector<Term> terms;
  std::size_t count;
  /** Whether the numbers travel as bfloat16. */
  bool isHalf;
};

/** Called between two looks at unfinished work. It throws if the wait is to be given up. */
using Pause = std::function<void()>;

/** Its failures are exceptions. */
class Route {
 public:
  virtual ~Route() = default;
  /** Called by the operation that starts a term, on TensorFlow's thread. */
  virtual std::shared_ptr<Mark> mark(TF_OpKernelContext*) { return nullptr; }
  /** Returns once every output holds the sum. */
  virtual void add(const Sum&, const Pause&) = 0;
};
