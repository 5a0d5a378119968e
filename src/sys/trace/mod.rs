//! ptrace, perf events and BPF.
