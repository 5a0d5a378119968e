//! Where a file lies on its device.
