#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

namespace nnsim {

// Lets concurrent tasks each run one section in the order of their tickets, which count from 0.
// The task of every ticket must be running before a task with a later ticket waits.
class Sequencer {
 public:
  // The ordered section of one task. It ends on destruction, even if the task has thrown.
  class Section {
   public:
    Section(Sequencer& sequencer, uint32_t ticket) : sequencer_(&sequencer), ticket_(ticket) {}
    Section(const Section&) = delete;
    Section& operator=(const Section&) = delete;
    ~Section() { leave(); }

    // True if enter() would not block.
    bool is_ready() const { return sequencer_->current_ticket_ == ticket_; }

    // Blocks until the sections of all earlier tickets have ended.
    void enter() const {
      for (uint32_t current = 0; (current = sequencer_->current_ticket_) != ticket_;)
        sequencer_->current_ticket_.wait(current);
    }

    void leave() {
      if (sequencer_ == nullptr) return;
      enter();
      std::atomic<uint32_t>& current = std::exchange(sequencer_, nullptr)->current_ticket_;
      ++current;
      current.notify_all();
    }

   private:
    Sequencer* sequencer_;
    uint32_t ticket_;
  };

 private:
  std::atomic<uint32_t> current_ticket_ = 0;
};

}  // namespace nnsim
