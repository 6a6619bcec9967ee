#include "core/linalg/schedule.hpp"

#include "core/backend/tuning.hpp"

namespace towline {
namespace {

using Columns = Elimination::Columns;
using Worker = Elimination::Worker;

// Right-looking over the columns admitted so far; columns admitted later first catch up with the
// panels before them. The schedule depends on the sizes alone, so the bits do too.
//
// With look-ahead there are three queues: the job's own admits columns, one factors panels, and one
// does the updates that the next panel does not need. Without, they are all the job's own.
class Schedule {
 public:
  Schedule(Job& job, const Elimination& steps, int64_t order, const Blocking& blocking,
           Workspace workspace)
      : job_(job),
        steps_(steps),
        blocking_(blocking),
        n_(order),
        workspace_(workspace),
        ahead_(blocking.look_ahead ? Worker{job.queue(QueueSet::panels), workspace.part(0, third())}
                                   : Worker{job.queue(), workspace}),
        bulk_(blocking.look_ahead
                  ? Worker{job.queue(QueueSet::bulk), workspace.part(third(), workspace.bytes)}
                  : ahead_) {}

  bool run(const ColumnSupply& supply) {
    bool admitted = admit(supply, 0);
    for (int64_t begin = 0; begin < n_ && admitted; begin += blocking_.panel) {
      const Columns panel{begin, std::min(begin + blocking_.panel, n_)};
      steps_.factor_panel(ahead_, panel);
      if (panel.end == n_) break;
      ahead_.queue.record(*factored_.emplace_back(&job_.event()));
      if (admitted_ == panel.end) admitted = admit(supply, begin);
      if (admitted) update(panel);
    }
    order_after(job_.queue(), ahead_.queue);
    order_after(job_.queue(), bulk_.queue);
    return admitted;
  }

 private:
  int64_t third() const { return workspace_.bytes / 1024 / 3 * 1024; }

  // Wide groups make better products, but the last one starts only when the upload is over.
  Columns next_group() const {
    const int64_t width = blocking_.panel;
    const int64_t widest = std::max<int64_t>(n_ / 8, 1024);
    const int64_t group = round_up(std::clamp<int64_t>(admitted_ / 2, 1, widest), width);
    return {admitted_, n_ - admitted_ < group + width / 2 ? n_ : admitted_ + group};
  }

  // The fresh columns catch up with the panels before column `until`.
  bool admit(const ColumnSupply& supply, int64_t until) {
    const bool first_alone = supply.meanwhile && blocking_.look_ahead && admitted_ == 0;
    const Columns fresh =
        supply.gradual ? next_group()
                       : Columns{admitted_, first_alone ? std::min(blocking_.panel, n_) : n_};
    if (supply.admit && !supply.admit(fresh.begin, fresh.end)) return false;
    order_after(bulk_.queue, job_.queue());
    for (int64_t done = 0; done < until; done += blocking_.panel) {
      if (blocking_.look_ahead) bulk_.queue.wait(*factored_[done / blocking_.panel]);
      steps_.update_columns(bulk_, {done, done + blocking_.panel}, fresh);
    }
    order_after(ahead_.queue, bulk_.queue);
    admitted_ = fresh.end;
    return true;
  }

  void update(Columns panel) {
    if (blocking_.look_ahead) {
      update_ahead(panel);
    } else {
      steps_.update_columns(ahead_, panel, {panel.end, admitted_});
    }
    job_.keep_pace(ahead_.queue, 0.9 * static_cast<double>(panel.begin) / static_cast<double>(n_));
  }

  void update_ahead(Columns panel) {
    // Here, since it takes the host about as long as the first panel takes the device.
    if (blocking_.confined) bulk_.queue.confine();
    const Columns next{panel.end, std::min(panel.end + blocking_.panel, admitted_)};
    const Columns rest{next.end, admitted_};
    order_after(ahead_.queue, bulk_.queue);
    steps_.subtract_product({ahead_.queue, workspace_},
                            {panel.begin - blocking_.panel, panel.begin}, postponed_);
    steps_.update_columns(ahead_, panel, next);
    postponed_ = beyond_overlap(n_ - panel.end, rest);
    if (rest.width() == 0) return;
    order_after(bulk_.queue, ahead_.queue);
    steps_.solve_for_u(bulk_, panel, rest);
    steps_.subtract_product(bulk_, panel, {rest.begin, postponed_.begin});
  }

  // The columns of a trailing update whose product would outlast the next panel.
  Columns beyond_overlap(int64_t rows, Columns rest) const {
    const int64_t most = blocking_.most_overlapped;
    if (most == 0 || rows * (rest.width() - blocking_.panel) <= most) return {rest.end, rest.end};
    return {rest.begin + round_up(most / rows, blocking_.inner), rest.end};
  }

  void order_after(Queue& later, Queue& earlier) const {
    if (&later == &earlier) return;
    Event& event = job_.event();
    earlier.record(event);
    later.wait(event);
  }

  Job& job_;
  const Elimination& steps_;
  Blocking blocking_;
  int64_t n_;
  Workspace workspace_;
  Worker ahead_;
  Worker bulk_;
  std::vector<Event*> factored_;
  int64_t admitted_ = 0;
  Columns postponed_{0, 0};
};

}  // namespace

bool Elimination::run(Job& job, const Blocking& blocking, Workspace workspace,
                      const ColumnSupply& supply) const {
  return Schedule(job, *this, a_.columns, blocking, workspace).run(supply);
}

Blocking choose_blocking(const Job& job, const Matrix& a, bool refined) {
  Blocking blocking = job.device().blocking(a.type, a.columns, refined);
  if (tuning.panel > 0) blocking.panel = tuning.panel;
  if (tuning.inner > 0) blocking.inner = tuning.inner;
  if (tuning.look_ahead != 0) blocking.look_ahead = tuning.look_ahead > 0;
  if (tuning.confined) blocking.confined = true;
  if (tuning.most_overlapped > 0) blocking.most_overlapped = tuning.most_overlapped;
  if (tuning.workspace != 0)
    blocking.workspace_bytes = int64_t{std::max(tuning.workspace, 0)} << 20;
  return blocking;
}

}  // namespace towline
