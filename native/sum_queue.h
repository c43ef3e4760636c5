// The thread that adds up over the ranks while TensorFlow's threads go on with the backward pass.
#pragma once

#include <atomic>
#include <chrono>
#include <cmath>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>

#include "route.h"

/** Sums are added up, and awaited, in the order in which they were started. */
class SumQueue {
 public:
  using Clock = std::chrono::steady_clock;
  /** What keeps a term's memory. */
  using Held = std::vector<std::shared_ptr<void>>;

  /** A sum that takes longer fails. */
  std::atomic<double> patienceSeconds{INFINITY};
  /** In all, from the moment that the devices had nothing more to add. */
  std::atomic<double> awaitedSeconds{0};

  SumQueue() { std::thread(&SumQueue::serve, this).detach(); }

  /** Gives up the route, and its sums. Call it between runs, and call MPI no more if one of its sums was under way. */
  void use(std::unique_ptr<Route> next) {
    std::unique_lock<std::mutex> lock(mutex);
    isLeaving = true;
    changed.wait(lock, [this] { return !isAdding; });
    // The route first, since its work may still touch the terms.
    route = std::move(next);
    entries.clear();
    added = 0;
    failure.clear();
    isLeaving = false;
  }

  std::shared_ptr<Mark> mark(TF_OpKernelContext* context) {
    if (!route) throw std::logic_error("the ranks are not linked");
    return route->mark(context);
  }

  /** The sum begins once each of its replicas has given a term. */
  void start(const Sum& shape, int replica, Term term, const Held& held) {
    const std::lock_guard<std::mutex> lock(mutex);
    auto entry = entries.begin();
    while (entry != entries.end() && entry->sum.terms.at(replica).output) entry++;
    Entry& open = entry != entries.end() ? *entry : entries.emplace_back(Entry{shape, shape.terms.size()});
    open.sum.terms.at(replica) = std::move(term);
    open.held.insert(open.held.end(), held.begin(), held.end());
    open.missing--;
    changed.notify_all();
  }

  void awaitOldest() {
    std::unique_lock<std::mutex> lock(mutex);
    if (entries.empty()) throw std::logic_error("no sum was started");
    const std::vector<Term> newest = entries.back().sum.terms;
    lock.unlock();
    // The host runs ahead of a card, and that wait is not the exchange's.
    for (const Term& term : newest) {
      if (term.ready) term.ready->await();
    }
    const Clock::time_point start = Clock::now();
    lock.lock();
    isAwaited = true;
    changed.wait(lock, [this] { return added > 0 || !failure.empty(); });
    isAwaited = false;
    awaitedSeconds = awaitedSeconds + secondsSince(start);
    if (added == 0) throw std::runtime_error(failure);
    entries.pop_front();
    added--;
  }

 private:
  /** A socket's buffer lasts longer than this on a fast network, and waking this often costs little of a core. */
  static constexpr std::chrono::microseconds NAP{250};
  /** Once a step only waits, a nap would hold it up. A rank that is very late should not cost the others a core. */
  static constexpr double BUSY_SECONDS = 0.1;

  struct Entry {
    Sum sum;
    std::size_t missing;
    Held held;
  };

  std::mutex mutex;
  std::condition_variable changed;
  std::unique_ptr<Route> route;
  /** Those that have not been awaited. The first `added` are done. */
  std::deque<Entry> entries;
  std::size_t added = 0;
  /** After a failure the ranks are out of step, so no more is added. */
  std::string failure;
  bool isAdding = false;
  std::atomic<bool> isAwaited{false}, isLeaving{false};

  static double secondsSince(Clock::time_point start) {
    return std::chrono::duration<double>(Clock::now() - start).count();
  }

  void pause(Clock::time_point start) const {
    const double seconds = secondsSince(start);
    if (isLeaving) throw std::runtime_error("the sum was given up");
    if (seconds > patienceSeconds) throw std::runtime_error("the other ranks did not answer in time");
    if (isAwaited && seconds < BUSY_SECONDS) std::this_thread::yield();
    else std::this_thread::sleep_for(NAP);
  }

  void serve() {
    std::unique_lock<std::mutex> lock(mutex);
    for (;;) {
      changed.wait(lock, [this] { return failure.empty() && added < entries.size() && entries[added].missing == 0; });
      Entry& entry = entries[added];
      isAdding = true;
      lock.unlock();
      std::string reason;
      try {
        route->add(entry.sum, [this, start = Clock::now()] { pause(start); });
        entry.held.clear();
      } catch (const std::exception& error) {
        reason = error.what();
      }
      lock.lock();
      isAdding = false;
      failure = reason;
      if (failure.empty()) added++;
      changed.notify_all();
    }
  }
};
