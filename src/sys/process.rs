//! Identity and semaphores of this process.
