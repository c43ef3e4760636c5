// The kernels' threads. TensorFlow's C interface gives no access to its own.
#pragma once

#include <atomic>
#include <functional>

#include "system.h"

/**
 * The caller and the workers take tasks as they come free. A worker that the loader has pushed off its core holds
 * nobody up unless it has begun a task.
 */
class Pool {
 public:
  const Index threads;

  explicit Pool(Index threads) : threads(threads) {}

  /** One call at a time. */
  void run(Index count, const std::function<void(Index)>& work) {
    task = &work;
    total = unfinished = count;
    unclaimed = count;
    hasTasks.wake();
    takeTasks();
    isFinished.await([this] { return unfinished == 0; });
    if (hasFailed.exchange(false)) fail();
  }

  /** What each of the other threads does. */
  [[noreturn]] void serve() {
    for (;;) {
      hasTasks.await([this] { return unclaimed > 0; });
      takeTasks();
    }
  }

  void finishTask(bool hasSucceeded) {
    if (!hasSucceeded) hasFailed = true;
    if (--unfinished == 0) isFinished.wake();
  }

 private:
  const std::function<void(Index)>* task = nullptr;
  Index total = 0;
  std::atomic<Index> unclaimed{0}, unfinished{0};
  std::atomic<bool> hasFailed{false};
  Signal hasTasks, isFinished;

  void takeTasks() {
    for (Index left = unclaimed; left > 0; left = unclaimed) {
      if (unclaimed.compare_exchange_weak(left, left - 1)) finishTask(succeeds([&] { (*task)(total - left); }));
    }
  }
};

/** Made when the kernels are registered, and never destroyed, since its threads outlast `exit`. */
inline Pool* pool = nullptr;

/** No result may depend on which thread runs a task, or when. */
inline void inParallel(Index count, const std::function<void(Index)>& work) {
  if (count == 1) work(0);
  else if (count > 1) pool->run(count, work);
}

/** As many tasks as keep every thread busy to the end. */
inline Index enoughTasks() { return pool->threads == 1 ? 1 : 4 * pool->threads; }

struct Range {
  Index first, end;
  Index size() const { return end - first; }
};

/** A length cut into nearly equal parts, each a whole number of units but for the last. */
struct Parts {
  Index length, unit, count;

  Parts(Index length, Index unit, Index wanted)
      : length(length), unit(unit), count(std::max<Index>(1, std::min(wanted, ceilDivide(length, unit)))) {}

  static Parts ofAtMost(Index length, Index unit, Index most) { return {length, unit, ceilDivide(length, most)}; }

  Range operator[](Index part) const {
    const std::int64_t units = ceilDivide(length, unit);
    return {Index(units * part / count) * unit, std::min(length, Index(units * (part + 1) / count) * unit)};
  }

  Index longest() const { return ceilDivide(ceilDivide(length, unit), count) * unit; }
};

/** At least `least` parts, and so many that with `others` tasks for each, the threads' last turn is a full one. */
inline Index evenlyShared(Index least, Index others) { return roundUp(least * others, pool->threads) / others; }

/** Floats of plain work that repay a task. */
constexpr Index LEAST_TASK = 16384;

/** Shares out `count` items, each about `cost` floats of work, in runs of neighbours. */
inline void inRanges(Index count, Index cost, const std::function<void(Range)>& work) {
  const Parts parts(count, 1, std::min<std::int64_t>(4 * enoughTasks(), std::int64_t{count} * cost / LEAST_TASK));
  inParallel(parts.count, [&](Index part) { work(parts[part]); });
}
