//! eBPF, ptrace and sampling, feeding one aggregate.
