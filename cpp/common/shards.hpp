// Work is cut into shards whose bounds depend on the data alone, and their sums are added in order, so the number
// of threads changes no bit of a result. Threads start with each call: a pool would not survive fork.
#pragma once

#include <algorithm>
#include <atomic>
#include <exception>
#include <functional>
#include <map>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "common/types.hpp"

namespace loeve {

struct Runner {
  int n_threads = 1;
  // Called on the caller's thread between pieces of work. It throws to stop the work.
  std::function<void()> poll = [] {};
};

// The items 0..count-1 in runs of `size`.
struct Shards {
  Index count;
  Index size;

  // Enough shards to keep many threads busy, each within the given bounds.
  static Shards of(Index count, Index smallest, Index largest) {
    constexpr Index kWanted = 64;
    return {count, std::clamp(count / kWanted, smallest, largest)};
  }
};

// Calls work(begin, end) for every shard.
template <class Work>
void for_each_shard(const Shards& shards, const Runner& runner, const Work& work) {
  std::atomic<Index> next{0};
  std::exception_ptr failure;
  std::mutex failure_lock;
  const auto drain = [&](bool polls) {
    try {
      for (Index begin = next.fetch_add(shards.size); begin < shards.count; begin = next.fetch_add(shards.size)) {
        work(begin, std::min(begin + shards.size, shards.count));
        if (polls) runner.poll();
      }
    } catch (...) {
      next = shards.count;
      const std::scoped_lock guard(failure_lock);
      if (!failure) failure = std::current_exception();
    }
  };

  const Index n_threads = std::min<Index>(runner.n_threads, (shards.count + shards.size - 1) / shards.size);
  std::vector<std::thread> helpers;
  helpers.reserve(std::max<Index>(n_threads, 0));
  for (Index t = 1; t < n_threads; ++t) {
    try {
      helpers.emplace_back(drain, false);
    } catch (const std::system_error&) {
      break;  // The threads that did start give the same result.
    }
  }
  drain(true);
  for (auto& helper : helpers) helper.join();
  if (failure) std::rethrow_exception(failure);
}

// Returns zero + the shards' sums in order; add(begin, end, sums) adds one shard to a copy of `zero`.
template <class Sums, class Add>
Sums sum_over_shards(const Shards& shards, const Runner& runner, const Sums& zero, const Add& add) {
  Sums total = zero;
  if (shards.count <= shards.size) {
    add(0, shards.count, total);
    return total;
  }
  std::map<Index, Sums> waiting;
  Index due = 0;
  std::mutex lock;
  for_each_shard(shards, runner, [&](Index begin, Index end) {
    Sums part = zero;
    add(begin, end, part);
    const std::scoped_lock guard(lock);
    waiting.emplace(begin, std::move(part));
    for (; !waiting.empty() && waiting.begin()->first == due; due += shards.size) {
      total += waiting.begin()->second;
      waiting.erase(waiting.begin());
    }
  });
  return total;
}

}  // namespace loeve
