// The kernels' threads. TensorFlow's C interface gives no access to its own.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <new>
#include <thread>

#include "simd.h"

/** Flushes denormals to zero while it lives, as TensorFlow's threads do: each would cost a hundred cycles. */
class FlushedDenormals {
 public:
  FlushedDenormals() { _mm_setcsr(before | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON); }
  ~FlushedDenormals() { _mm_setcsr(before); }

 private:
  const unsigned before = _mm_getcsr();
};

/**
 * The caller and the workers take tasks as they come free. A worker that the loader has pushed off its core holds
 * nobody up unless it has begun a task.
 */
class Pool {
 public:
  const Index threads;

  explicit Pool(Index threads) : threads(threads) {}

  void start() {
    for (Index worker = 1; worker < threads; worker++) std::thread(&Pool::serve, this).detach();
  }

  /** One call at a time. */
  void run(Index count, const std::function<void(Index)>& work) {
    task = &work;
    total = unfinished = count;
    unclaimed = count;
    wake(hasTasks);
    takeTasks();
    await(isFinished, [this] { return unfinished == 0; });
    if (ranOutOfMemory.exchange(false)) throw std::bad_alloc();
  }

 private:
  /** Processor ticks to spin for: longer than TensorFlow takes between two kernels. */
  static constexpr std::uint64_t PATIENCE = 200'000;

  const std::function<void(Index)>* task = nullptr;
  Index total = 0;
  std::atomic<Index> unclaimed{0}, unfinished{0};
  std::atomic<bool> ranOutOfMemory{false};
  std::mutex mutex;
  std::condition_variable hasTasks, isFinished;

  void serve() {
    const FlushedDenormals flushed;
    for (;;) {
      await(hasTasks, [this] { return unclaimed > 0; });
      takeTasks();
    }
  }

  void takeTasks() {
    for (Index left = unclaimed; left > 0; left = unclaimed) {
      if (!unclaimed.compare_exchange_weak(left, left - 1)) continue;
      try {
        (*task)(total - left);
      } catch (const std::bad_alloc&) {
        ranOutOfMemory = true;
      }
      if (--unfinished == 0) wake(isFinished);
    }
  }

  template <class Condition>
  void await(std::condition_variable& signal, const Condition& isMet) {
    for (const std::uint64_t start = __rdtsc(); __rdtsc() - start < PATIENCE; _mm_pause()) {
      if (isMet()) return;
    }
    std::unique_lock<std::mutex> lock(mutex);
    signal.wait(lock, isMet);
  }

  void wake(std::condition_variable& signal) {
    // Whoever has just found its condition unmet is asleep once the lock is free.
    { const std::lock_guard<std::mutex> lock(mutex); }
    signal.notify_all();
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
    const Index units = ceilDivide(length, unit);
    return {units * part / count * unit, std::min(length, units * (part + 1) / count * unit)};
  }

  Index longest() const { return ceilDivide(ceilDivide(length, unit), count) * unit; }
};

/** At least `least` parts, and so many that with `others` tasks for each, the threads' last turn is a full one. */
inline Index evenlyShared(Index least, Index others) { return roundUp(least * others, pool->threads) / others; }

/** Floats of plain work that repay a task. */
constexpr Index LEAST_TASK = 16384;

/** Shares out `count` items, each about `cost` floats of work, in runs of neighbours. */
inline void inRanges(Index count, Index cost, const std::function<void(Range)>& work) {
  const Parts parts(count, 1, std::min(4 * enoughTasks(), count * cost / LEAST_TASK));
  inParallel(parts.count, [&](Index part) { work(parts[part]); });
}
